import pytest

from labelwarp import LabelwarpError
from labelwarp.project.publishing import read_results, refreshed_pages
from labelwarp.project.study import gather_study
from labelwarp.research.report.generated import fill_tables, results_page
from labelwarp.research.report.kinds import run_of
from labelwarp.research.report.run import outcome
from labelwarp.research.report.text import Table


@pytest.mark.parametrize(
    ("mean", "word"), [(0.4, "helped"), (0.3, "made no clear difference"), (-0.4, "hurt")]
)
def test_the_interval_decides_the_verdict(mean, word):
    assert outcome({"mean": mean, "interval": 0.3}) == word


@pytest.fixture
def disagreeing_seeds(root):
    runs = [read_results(root)["cifar_fs-ridge"] for _ in range(3)]
    for run, gain in zip(runs, (-1, 1, 3), strict=True):
        run["differences"]["+W - baseline"]["1shot"] = {"mean": gain, "interval": 0.1}
    return gather_study({"only": runs})


def test_few_shot_seeds_that_disagree_give_no_verdict(disagreeing_seeds):
    assert "(+W) made no clear difference at 1-shot" in run_of(disagreeing_seeds).verdicts()[0]


def test_names_stay_text_in_markdown():
    assert str(Table(["name"], [["<b>a|b</b>\n[c](d)"]])).splitlines()[2] == r"| \<b\>a\|b\</b\> \[c\](d) |"


def test_the_docs_tables_are_those_of_the_published_results(root):
    assert list(refreshed_pages(root)) == []


def test_a_stale_table_is_replaced(root):
    results = read_results(root)
    page = fill_tables("above\n<!-- table: accuracy cifar_fs-proto -->\nstale\n<!-- end -->\nbelow", results)
    assert "stale" not in page
    assert f"{results['cifar_fs-proto']['arms']['+T']['accuracy']['1shot']:.2f}" in page
    assert page.startswith("above\n")
    assert page.endswith("<!-- end -->\nbelow")


def test_a_brief_table_has_a_row_for_each_variant_and_names_an_oracle(root):
    results = read_results(root)
    lines = fill_tables("<!-- table: brief cifar10-constraint -->\n<!-- end -->", results).splitlines()
    oracle, plain = (variant["arms"]["+Q"] for variant in results["cifar10-constraint"]["variants"].values())
    assert f"| +Q (oracle) | {oracle['accuracy']['top1']:.2f} |" in lines[3]
    assert f"| +Q | {plain['accuracy']['top1']:.2f} |" in lines[4]


def test_a_table_of_gains_takes_its_interval_from_the_seeds(disagreeing_seeds):
    page = fill_tables("<!-- table: gains three -->\n<!-- end -->", {"three": disagreeing_seeds})
    assert "| 1-shot | 3 seeds | +1.00 ± 4.97 |" in page  # 4.303 × 2 / √3


def test_the_page_of_all_results_passes_over_those_of_another_shape(root):
    page = results_page(read_results(root) | {"other": {"format_version": 1}})
    assert "## cifar_fs-proto" in page
    assert "## speed" in page
    assert "## other" not in page


@pytest.mark.parametrize("kind", ["warp", "gains"])
def test_a_warps_table_of_a_result_without_one_is_refused(run_with, kind):
    with pytest.raises(LabelwarpError, match="no measured warp in plain"):
        fill_tables(f"<!-- table: {kind} plain -->\n<!-- end -->", {"plain": run_with()})
