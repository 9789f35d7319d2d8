from labelwarp.research.report.diagnostics import diagnostic_sections, samples_table, warp_table
from labelwarp.research.report.kinds import run_of


def test_the_warps_table_gives_the_violations_before_and_after(run_with):
    result = run_with()
    result["protocol"]["backbone_moved"] = 0.42
    result["arms"]["baseline"]["violations"] = {"implications": 38.0, "exclusions": 2.0}
    result["arms"]["+W+Q"] |= {
        "warp": {"feature_change": 0.125, "s_moved": 0.5, "tree_correlation": -0.1},
        "violations": {"implications": 30.5, "exclusions": 2.5},
    }
    assert warp_table({"M2": run_of(result)}).rows == [
        ["M2", "12.5%", "42%", "50.0%", "−0.10", "38.0 → 30.5", "2.0 → 2.5"]
    ]


def test_samples_stand_beside_the_accuracy_of_their_judge(run_with):
    result = run_with()
    result["arms"]["baseline"]["samples"] = {"as_asked": 81.0, "judge_accuracy": 95.5}
    assert samples_table({"": run_of(result)}).rows == [["baseline", "81.0", "95.5"]]


def test_a_result_from_before_these_metrics_gets_no_section(run_with):
    assert diagnostic_sections({"": run_of(run_with())}) == []


def test_validation_is_not_said_to_choose_a_state_that_was_the_last(run_with):
    result = run_with({"pretrain.steps": 0, "finetune.keep": "last", "warp.delta": 10})
    result["settings"]["constraint"]["target"] = "dataset"
    assert run_of(result).describe_kept_steps() == "Each phase kept its last state."
    assert "validation, which choose nothing" in run_of(result).describe()
