from pathlib import Path

import numpy as np
import pytest

from labelwarp.files import read_json
from labelwarp.project import study
from labelwarp.project.study import gather_study
from labelwarp.research.report.study_figures import draw_study, study_panels


def study_of(run_with, key, gains, arms=("",), seeds=(0, 1, 2)):
    def run(arm, value, seed):
        result = run_with({"seed": seed}, gains[value] + seed)
        return result | {"study_arm": arm, "grid_point": {key: value}}

    return gather_study(
        {f"{arm} {value}": [run(arm, value, seed) for seed in seeds] for arm in arms for value in gains}
    )


def test_a_line_follows_the_grid_with_the_spread_over_seeds(run_with):
    result = study_of(run_with, "labels.fraction", {0.25: 9, 0.05: 3}, arms=("shared", "apart"))
    accuracy, _ = study_panels(result)
    lines = {line.get_label(): line for line in accuracy.containers}
    assert len(lines) == 6
    drawn, _, (bars,) = lines["apart: +W+Q"]
    base = run_with()["arms"]["+W+Q"]["accuracy"]["top1"]
    assert drawn.get_xydata() == pytest.approx(np.array([[0.05, base + 4], [0.25, base + 10]]))
    assert bars.get_segments()[0][:, 1] == pytest.approx([base + 3, base + 5])


def test_the_learners_weight_adds_accuracy_against_the_bound(run_with):
    panels = study_panels(study_of(run_with, "learner.weight", {1e-4: 1, 0.1: 2}))
    assert panels[0].get_xscale() == "log"
    assert panels[2].get_xlabel() == "negative ELBO, nats an image"


@pytest.mark.parametrize("gains", [{100: 1, None: 2}, {"wrn": 1}])
def test_any_grid_can_be_drawn_from_one_seed(run_with, gains):
    result = study_of(run_with, "key", gains, seeds=[0])
    assert [tick.get_text() for tick in study_panels(result)[0].get_xticklabels()] == list(map(str, gains))
    assert draw_study(result).startswith(b"\x89PNG")


def test_a_study_publishes_its_grid_its_figure_and_its_table(run_with, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(study, "require_project", lambda: None)
    monkeypatch.setattr(study, "current_commit", lambda: "0" * 40)
    monkeypatch.setattr(study, "_run_member", lambda name, member, params: run_with(member.overrides))
    Path("params.yaml").write_text("task: semisupervised")
    Path("README.md").write_text("<!-- table: accuracy labels -->\n<!-- end -->")
    Path("labels.yaml").write_text("arms: {m2: null}\ngrid: {labels.fraction: [0.1, 0.2]}\nseeds: [0, 1, 2]")

    published = study.run_study(Path("labels.yaml"), {})
    result = read_json(published)
    last = result["variants"]["m2 labels.fraction=0.2"]
    assert (last["study_arm"], last["grid_point"]) == ("m2", {"labels.fraction": 0.2})
    assert published.with_suffix(".png").read_bytes() == draw_study(result)
    assert "| m2 labels.fraction=0.2 |" in Path("README.md").read_text(encoding="utf-8")
