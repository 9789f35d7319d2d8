from pathlib import Path

from labelwarp.project.publishing import publish
from labelwarp.project.study import gather_study
from labelwarp.research.report.study_figures import curve_panels


def with_curves(result, accuracy):
    curve = [{"step": 0, "validation": 10.0}, {"step": 5, "validation": accuracy, "loss": 1.0}]
    result["kept_steps"]["baseline"] = 5
    return result | {"curves": dict.fromkeys(("baseline", "control", "finetuned"), curve)}


def test_each_seed_has_its_line_which_starts_where_pretraining_ended(run_with):
    runs = [with_curves(run_with({"seed": seed}), 50.0 + seed) for seed in range(2)]
    panels = curve_panels(gather_study({"M2": runs, "SL": runs[:1]}))
    assert [panel.get_title() for panel in panels] == ["M2", "M2", "SL", "SL"]
    tuned = [line.get_xydata().tolist() for line in panels[0].lines if line.get_label() == "+W+Q"]
    assert tuned == [[[5, 10], [10, 50]], [[5, 10], [10, 51]]]


def test_long_titles_do_not_run_into_each_other(run_with):
    title = "consistency (ours), threshold 0.5 pretrain.learning_rate=0.05"
    run = with_curves(run_with(), 50.0)
    left, right, *_ = curve_panels(gather_study({title: [run], "SL": [run]}))
    left.figure.draw_without_rendering()
    assert left.get_title().split() == title.split()
    assert not left.title.get_window_extent().overlaps(right.title.get_window_extent())


def test_publishing_draws_the_curves_and_links_them(run_with, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = with_curves(run_with(), 50.0) | {"command": "dvc exp run", "commit": "0" * 40}
    publish(Path("reports/results/run.json"), result)
    assert Path("reports/results/run-curves.png").read_bytes().startswith(b"\x89PNG")
    assert "(run-curves.png)" in Path("reports/results/README.md").read_text(encoding="utf-8")


def test_a_warps_strength_gets_a_panel_of_its_own(run_with):
    run = with_curves(run_with(), 50.0)
    run["curves"]["finetuned"] = [
        point | {"feature_change": point["step"] / 10} for point in run["curves"]["control"]
    ]
    *_, strength = curve_panels(run)
    assert [line.get_xydata().tolist() for line in strength.lines] == [[[5, 0], [10, 0.5]]]
