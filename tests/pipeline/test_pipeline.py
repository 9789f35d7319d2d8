"""A practitioner's whole path, from the wheel to predictions, through DVC and at a tiny size."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from labelwarp.project.scaffold import TEMPLATE

STAGES = [
    *("configure", "download", "split", "taxonomy", "pretrain-baseline", "finetune-control"),
    *("insert-warp-and-finetune", "evaluate", "gather", "export", "benchmark", "report"),
]
TINY = """
task: fewshot
dataset: folder
data: {{path: "{images}", image_size: 16}}
taxonomy: {{path: taxonomies/own/taxonomy.csv}}
pretrain: {{steps: 30}}
finetune: {{steps: 4}}
warp: {{enabled: true, delta_grid: [500], steps: 2}}
prior: {{strength: null, strength_grid: [0, 4]}}
validation: {{episodes: 20}}
evaluate: {{episodes: 20}}
"""


class Project:
    def __init__(self, folder, site):
        self.folder, self.images = folder / "project", folder / "images"
        self._environment = os.environ | {"PYTHONPATH": str(site)}

    def run(self, *command, folder=None, fails=False):
        finished = subprocess.run(
            [sys.executable, "-m", *map(str, command)],
            cwd=folder or self.folder,
            env=self._environment,
            capture_output=True,
            text=True,
        )
        output = finished.stdout + finished.stderr
        assert bool(finished.returncode) == fails, output
        assert "Traceback" not in output
        return output if fails else finished.stdout

    def stages_run(self, *command):
        lines = self.run("dvc", *command).splitlines()
        return [line.split("'")[1] for line in lines if line.startswith("Running stage")]

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        subprocess.run(["git", *identity, *arguments], cwd=self.folder, check=True, capture_output=True)

    def read(self, name):
        return json.loads((self.folder / name).read_text())


@pytest.fixture(scope="module")
def finished(tmp_path_factory, root, make_images):
    folder = tmp_path_factory.mktemp("pipeline")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=root, check=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    project = Project(folder, folder / "site")

    images = make_images([30, 2] * 4)
    for row, (pixels, label) in enumerate(zip(images.images, images.labels, strict=True)):
        (project.images / images.classes[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(project.images / images.classes[label] / f"{row}.png")
    rows = [f"Pair {label // 2};Class{label:02}" for label in range(10)]
    (folder / "taxonomy.csv").write_text("\n".join(["parent;child", *rows]))

    arguments = ["--images", "images", "--taxonomy", "taxonomy.csv", "--backbone", "conv4"]
    project.run("labelwarp", "init", "project", *arguments, folder=folder)
    (project.folder / "params.yaml").write_text(TINY.format(images=project.images.as_posix()))
    assert sorted(project.stages_run("repro")) == sorted(STAGES)
    project.git("add", "--all")
    project.git("commit", "--message", "Run")
    return project


@pytest.fixture
def project(finished):
    yield finished
    finished.git("checkout", ".")
    finished.run("dvc", "checkout", "--force")


def test_the_wheel_packs_what_init_copies(root):
    wheel = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert wheel["force-include"] == {path: f"labelwarp/_template/{path}" for path in TEMPLATE}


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


def test_the_readme_runs_the_exported_file(finished, example, monkeypatch, capsys):
    monkeypatch.chdir(finished.folder)
    exec(example("README.md", "## Inference with ONNX Runtime"), {})
    assert (finished.images / capsys.readouterr().out.strip()).is_dir()


def test_only_what_an_edit_reaches_is_rerun(project):
    assert project.stages_run("repro") == []
    project.edit("src/labelwarp/research/report/markdown.py", '"# Report"', '"# Edited"')
    assert project.stages_run("repro") == ["report"]
    project.edit("params.yaml", "task: fewshot", "task: fewshot\nhead: {name: ridge}")
    assert project.stages_run("repro", "pretrain-baseline") == ["configure", "split"]
    project.edit("params.yaml", "name: ridge", "name: proto")
    project.edit("taxonomies/own/taxonomy.csv", "Pair 4;Class09", "Pair 3;Class09")
    assert project.stages_run("repro", "finetune-control") == ["configure", "taxonomy", "split"]
    project.edit("src/labelwarp/warp/layer.py", "MOST_STEPS = 100", "MOST_STEPS = 101")
    stale = json.loads(project.run("dvc", "status", "--json"))
    assert "src/labelwarp/warp" in str(stale["insert-warp-and-finetune"])
    assert "pretrain-baseline" not in stale


def test_bad_input_stops_the_run_before_training(project):
    project.edit("params.yaml", "steps: 4", "stpes: 4")
    assert "Did you mean 'finetune.steps'" in project.run("dvc", "repro", fails=True)
    project.edit("params.yaml", "stpes: 4", "steps: 5")
    project.edit("taxonomies/own/taxonomy.csv", "Pair 4;Class09", "Class00;Pair 0")
    output = project.run("dvc", "repro", fails=True)
    assert "cycle" in output
    assert "Running stage 'finetune-control'" not in output


def test_a_study_reuses_training_skips_what_is_done_and_fails_with_a_member(project):
    (project.folder / "off.yaml").write_text("settings: {warp.enabled: false}")
    first = project.run("labelwarp", "study", "off.yaml")
    assert "Running stage 'evaluate'" in first
    assert "Running stage 'pretrain-baseline'" not in first
    assert "Running stage 'export'" not in first
    result = project.read("reports/results/off.json")
    assert set(result["arms"]) == {"baseline", "+T", "shuffled"}
    assert result["arms"]["baseline"] == project.read("reports/comparison.json")["arms"]["baseline"]
    assert "Running stage" not in project.run("labelwarp", "study", "off.yaml")
    assert "failed" in project.run("labelwarp", "study", "off.yaml", "-S", "evaluate.ways=50", fails=True)


def test_only_an_up_to_date_run_is_published(project):
    project.run("labelwarp", "publish", "tiny")
    result = project.read("reports/results/tiny.json")
    assert {"command", "commit", "settings", "hardware", "minutes"} <= result.keys()
    assert result["arms"]["+W"]["accuracy"] == project.read("reports/metrics.json")["accuracy"]
    assert str(project.images) not in json.dumps(result)
    project.edit("params.yaml", "steps: 4", "steps: 5")
    assert "not up to date" in project.run("labelwarp", "publish", "tiny", fails=True)


def test_init_never_overwrites_and_leaves_nothing_after_bad_input(finished, tmp_path):
    assert "not an empty folder" in finished.run("labelwarp", "init", ".", fails=True)
    (tmp_path / "other.yaml").write_text("animal: [cat, dog]")
    arguments = ["--images", finished.images, "--taxonomy", tmp_path / "other.yaml"]
    assert "class00" in finished.run("labelwarp", "init", tmp_path / "new", *arguments, fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["other.yaml"]
