import pytest
from scipy import stats

from labelwarp.project.study import gather_study
from labelwarp.research.report.generated import results_page
from labelwarp.research.report.kinds import overview_table, run_of, summary_table


def over_seeds(run_with, gains):
    return gather_study({"only": [run_with({"seed": seed}, gain) for seed, gain in enumerate(gains)]})


@pytest.mark.parametrize(
    ("gains", "words"),
    [
        ([5], "as seen in one seed"),
        ([5, 5.1], "as seen in two seeds"),
        ([5, 5.5, 6], "helped over 3 seeds"),
        ([-5, -5.5, -6], "hurt over 3 seeds"),
        ([1, 2, 12], "made no clear difference over 3 seeds"),
    ],
)
def test_a_verdict_needs_three_seeds_that_agree(run_with, gains, words):
    result = over_seeds(run_with, gains)
    assert words in run_of(result).verdicts()[0]
    assert ("gain" in str(summary_table(result))) == (len(gains) >= 3)


def test_the_interval_over_seeds_is_that_of_a_t_test(run_with):
    gain = run_of(over_seeds(run_with, [1, 2, 6])).paired("+W+Q - baseline", "top1")
    expected = stats.ttest_1samp([1, 2, 6], 0).confidence_interval()
    assert (gain["mean"] - gain["interval"], gain["mean"] + gain["interval"]) == pytest.approx(expected)


@pytest.mark.parametrize(("target", "words"), [("batch_oracle", "oracle"), ("marked", "hidden labels")])
def test_an_arm_that_saw_hidden_labels_says_so_everywhere(run_with, target, words):
    result = run_with({"constraint.target": target}) | {"commit": "0" * 40, "command": "dvc repro"}
    parts = (results_page({"r": result}), *run_of(result).verdicts(), overview_table({"r": run_of(result)}))
    page = "\n".join(map(str, parts)) + "\n"
    lines = [
        line for line in (page + run_of(result).arms_csv()).splitlines() if "Q" in line or "whitening" in line
    ]
    assert len(lines) == 15
    assert all(words in line for line in lines)


def test_the_description_counts_every_label_and_names_what_is_not_the_papers(run_with):
    result = run_with({"learner.name": "consistency", "constraint.target": "marked"})
    description = run_of(result).describe()
    assert "32 labelled, 0 coarsely labelled and 96 unlabelled images" in description
    assert "32 more labels for validation, which choose checkpoints, δ and the phase switch" in description
    assert "`consistency` learner (in neither paper)" in description
    assert "Sinkhorn scaling (in neither paper)" in description


def test_variants_may_have_different_arms(run_with):
    plain = [run_with({"seed": seed}) for seed in range(2)]
    for run in plain:
        run.update(arms={"baseline": run["arms"]["baseline"]}, differences={})
    study = gather_study({"plain": plain, "both": [run_with(gain=2)]})
    header, rows = summary_table(study)
    assert [dict(zip(header, row, strict=True))["Paired difference"] for row in rows] == ["", "+2.00 ± 0.10"]
