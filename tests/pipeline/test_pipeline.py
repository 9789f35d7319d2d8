"""A researcher's path through DVC at a tiny size, in a copy of the repository."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from PIL import Image

from labelwarp.project.study import Member
from labelwarp.research.settings import dotted

TINY = """
task: fewshot
dataset: folder
data: {path: data/local, image_size: 16}
taxonomy: {path: taxonomy.csv}
pretrain: {steps: 30}
finetune: {steps: 4}
warp: {enabled: true, delta_grid: [500], steps: 2}
prior: {strength: null, strength_grid: [0, 4]}
validation: {episodes: 20}
evaluate: {episodes: 20}
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory, root, make_images, project_at, stages):
    project = project_at(tmp_path_factory.mktemp("checkout"))
    for name in ("src", "pipeline", "data", "models"):
        ignored = shutil.ignore_patterns("__pycache__", "*.onnx", "*.safetensors", "*.json", "local")
        shutil.copytree(root / name, project.folder / name, ignore=ignored)
    for name in (
        ".dvc/config",
        ".dvc/.gitignore",
        ".dvcignore",
        ".gitignore",
        "dvc.yaml",
        "reports/.gitignore",
    ):
        (project.folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(root / name, project.folder / name)
    (project.folder / ".interpreter").write_text(sys.executable)
    (project.folder / "params.yaml").write_text(TINY)

    images, project.images = make_images([30, 2] * 4), project.folder / "data/local"
    for row, (pixels, label) in enumerate(zip(images.images, images.labels, strict=True)):
        (project.images / images.classes[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(project.images / images.classes[label] / f"{row}.png")
    (project.images / ".gitkeep").touch()
    rows = [f"Pair {label // 2};Class{label:02}" for label in range(10)]
    (project.folder / "taxonomy.csv").write_text("\n".join(["parent;child", *rows]))

    project.git("init")
    assert project.stages_run("repro") == stages
    project.commit()
    return project


@pytest.fixture
def project(finished):
    yield finished
    finished.restore()


def test_the_run_learns_compiles_and_reports(finished):
    metrics = finished.read("reports/metrics.json")
    assert metrics["accuracy"]["5shot"] > 60  # chance is 25
    assert metrics["compiled"] is True
    assert finished.read("reports/inference_speed.json")["provider"].endswith("ExecutionProvider")
    report = (finished.folder / "reports/report.md").read_text()
    assert "The warping layer (+W) " in report
    assert all(
        (finished.folder / "reports/figures" / f"{name}.png").stat().st_size for name in ("curves", "delta")
    )
    assert not list((finished.folder / ".cache/checkpoints").glob("*.safetensors"))


def test_the_classifier_knows_common_and_rare_classes(finished):
    lines = finished.run(
        "labelwarp", "predict", "--model", "models/classifier.onnx", "--json", finished.images
    )
    predictions = [json.loads(line) for line in lines.splitlines()]
    right = [found["label"] for found in predictions if found["label"] == Path(found["image"]).parent.name]
    assert len(right) > 0.6 * len(predictions)
    assert {"class01", "class03", "class05", "class07"} & set(right)


def test_only_what_an_edit_reaches_is_rerun(project):
    assert project.stages_run("repro") == []
    project.edit("src/labelwarp/research/report/rendering.py", '"# Report"', '"# Edited"')
    assert project.stages_run("repro") == ["report"]
    project.edit("taxonomy.csv", "Pair 4;Class09", "Pair 3;Class09")
    assert project.stages_run("repro", "finetune-control") == ["configure", "download", "taxonomy", "split"]
    project.edit("src/labelwarp/warp/layer.py", "MOST_STEPS = 100", "MOST_STEPS = 101")
    stale = json.loads(project.run("dvc", "status", "--json"))
    assert "src/labelwarp/warp" in str(stale["insert-warp-and-finetune"])
    assert "pretrain-baseline" not in stale


def test_bad_input_stops_the_run_before_training(project):
    project.edit("params.yaml", "steps: 4", "stpes: 4")
    assert "Did you mean 'finetune.steps'" in project.run("dvc", "repro", fails=True)
    project.edit("params.yaml", "stpes: 4", "steps: 5")
    project.edit("taxonomy.csv", "Pair 4;Class09", "Class00;Pair 0")
    output = project.run("dvc", "repro", fails=True)
    assert "cycle" in output
    assert "Running stage 'finetune-control'" not in output
    assert not list(project.folder.glob("reports/report.*"))


def test_a_study_reuses_training_skips_what_is_done_and_fails_with_a_member(project):
    (project.folder / "off.yaml").write_text("settings: {warp.enabled: false}")
    first = project.run("labelwarp", "study", "off.yaml")
    assert "Running stage 'evaluate'" in first
    assert "Running stage 'pretrain-baseline'" not in first
    assert "Running stage 'export'" not in first
    result = project.read("reports/results/off.json")
    assert set(result["arms"]) == {"pretrained", "baseline", "+T", "shuffled"}
    assert result["arms"]["baseline"] == project.read("reports/comparison.json")["arms"]["baseline"]
    assert "Running stage" not in project.run("labelwarp", "study", "off.yaml")
    assert "failed" in project.run("labelwarp", "study", "off.yaml", "-S", "evaluate.ways=50", fails=True)


def test_members_without_dvc_share_training_and_score_as_dvc_does(project, root, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(root)
    from checks.studies import run_members

    places = {"data.path": str(project.images), "taxonomy.path": str(project.folder / "taxonomy.csv")}
    settings = dict(dotted(yaml.safe_load(TINY))) | places | {"warp.enabled": False}
    members = {
        tmp_path / name: Member(name, settings | {"evaluate.episodes": episodes}, name, {})
        for name, episodes in (("first", 20), ("second", 5))
    }
    run_members(members, data=None, jobs=2)
    assert all((folder / "reports/run.json").exists() for folder in members)
    logs = "".join((folder / "log.txt").read_text() for folder in members)
    assert logs.count("Starting from step 0") == 2  # pretraining and the control, once each
    arms = json.loads((tmp_path / "first/reports/run.json").read_text())["arms"]
    assert arms["baseline"] == project.read("reports/comparison.json")["arms"]["baseline"]


def test_only_an_up_to_date_run_is_published(project):
    project.run("labelwarp", "publish", "tiny")
    result = project.read("reports/results/tiny.json")
    assert {"command", "commit", "settings", "hardware", "minutes"} <= result.keys()
    assert result["arms"]["+W"]["accuracy"] == project.read("reports/metrics.json")["accuracy"]
    assert str(project.images) not in json.dumps(result)
    project.edit("params.yaml", "steps: 4", "steps: 5")
    assert "not up to date" in project.run("labelwarp", "publish", "tiny", fails=True)
