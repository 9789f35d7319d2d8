"""A practitioner's path at a tiny size: from `init`, through DVC, to a colleague's clone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import labelwarp
from labelwarp.research.settings import dotted

CLASSES = [f"{family}/{family}{number}" for family in ("cat", "dog", "fox") for number in "ab"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory, project_at, stages, write_photos, tiny_encoder):
    """It runs on the wheel that `init` left in it, installed as a colleague would."""
    home = tmp_path_factory.mktemp("classify")
    write_photos(home / "photos", dict.fromkeys(CLASSES, 8), noise=45)
    write_photos(home / "shelf", dict.fromkeys(CLASSES, 4), seed=1, noise=45)
    (home / "sales.csv").write_text(
        "class,count\n" + "".join(f"{name[4:]},{len(name)}\n" for name in CLASSES)
    )
    inputs = ["--images", "photos", "--unlabelled", "shelf", "--frequencies", "sales.csv"]
    project_at(home).run(
        "labelwarp", "init", "project", *inputs, "--encoder", tiny_encoder, "--warp", "symmetric"
    )

    project = project_at(home / "project", PYTHONPATH=home / "site")
    offline = ["--no-deps", "--no-index", "--no-compile", "--target", home / "site"]
    project.run("pip", "install", *offline, "-r", "requirements.txt")
    assert project.stages_run("repro") == stages
    project.commit()
    return project


@pytest.fixture
def project(finished):
    yield finished
    finished.restore()


def test_the_pipeline_gives_the_model_of_fit(finished, tiny_encoder, draw):
    home = finished.folder.parent
    known = {"unlabelled": home / "shelf", "frequencies": home / "sales.csv"}
    direct = labelwarp.fit(home / "photos", **known, encoders=tiny_encoder, warp="symmetric")
    staged = labelwarp.Classifier.load(finished.folder / "models/classifier.onnx")
    images = np.vstack([draw(name, 5, seed=2) for name in CLASSES])
    np.testing.assert_allclose(staged.probabilities(images), direct.probabilities(images), atol=1e-5)
    assert (staged.classes, staged.estimate) == (direct.classes, direct.estimate)
    assert finished.read("reports/metrics.json")["estimate"] == direct.estimate._asdict()


def test_the_run_writes_its_metrics_files_and_ports(finished):
    metrics = finished.read("reports/metrics.json")
    assert metrics["balanced_accuracy"]["held_out"] > 40  # chance is 17
    assert metrics["hierarchy"]["distance_at_1"] < 1
    assert metrics["warps"]["hinged"] == {"held_out": None, "test": None}
    arms = finished.read("reports/comparison.json")["arms"]
    assert arms["+W"]["accuracy"] == {"held_out": metrics["balanced_accuracy"]["held_out"]}

    ports = {"features", "probabilities", "decision"}
    assert ports <= {port.name for port in onnx.load(finished.folder / "models/classifier.onnx").graph.output}
    assert [port.name for port in onnx.load(finished.folder / "models/encoder.onnx").graph.output] == [
        "features"
    ]
    reports = ("report.html", "report.md", "arms.csv", "run.json", "inference_speed.json")
    assert all((finished.folder / "reports" / name).stat().st_size for name in reports)
    sizes = [file.stat().st_size for file in finished.folder.glob("models/*.safetensors")]
    assert len(sizes) == 3
    assert max(sizes) < 60_000
    assert not (finished.folder / ".cache").exists()


def test_a_run_is_published(finished):
    finished.run("labelwarp", "publish", "tiny")
    assert "| symmetric |" in (finished.folder / "reports/results/README.md").read_text()


def test_a_colleague_pulls_the_same_model_and_has_nothing_to_rerun(project, project_at):
    home = project.folder.parent
    project.run("dvc", "remote", "add", "--default", "store", home / "store")
    project.run("dvc", "push")
    project.commit()
    project.git("clone", ".", home / "clone")
    activated = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    clone = project_at(home / "clone", PYTHONPATH=home / "site", PATH=activated)
    clone.run("dvc", "pull")
    for name in ("models/classifier.onnx", "reports/report.html"):
        assert (clone.folder / name).read_bytes() == (project.folder / name).read_bytes()
    assert clone.stages_run("repro") == ["locate"]


def test_an_experiment_in_a_temporary_copy_shows_the_warps_gain(finished):
    stages = finished.stages_run(
        "exp", "run", "--temp", "evaluate", "-n", "plain", "-S", "warp.enabled=false"
    )
    assert "pretrain-baseline" not in stages
    (found,) = json.loads(finished.run("dvc", "metrics", "diff", "--all", "--json", "plain", "HEAD")).values()
    commit = finished.git("for-each-ref", "--format=%(objectname)", "refs/exps/*/*/plain").strip()
    plain = json.loads(finished.git("show", f"{commit}:reports/metrics.json"))
    assert dict(dotted(plain)).keys() == dict(dotted(finished.read("reports/metrics.json"))).keys()
    assert (found["warp"]["old"], found["warp"]["new"]) == ("none", "symmetric")
    scores = found["balanced_accuracy.held_out"]
    assert (scores["old"], scores["new"]) == tuple(
        found[f"warps.{name}.held_out"]["new"] for name in ("none", "symmetric")
    )


def test_edits_of_further_inputs_are_noticed_and_a_failed_run_leaves_no_report(project, write_photos):
    (added,) = write_photos(project.folder.parent / "shelf", {"new": 1})
    try:
        assert list(json.loads(project.run("dvc", "status", "--json"))) == ["configure"]
        added.write_bytes(b"no image")
        assert added.name in project.run("dvc", "repro", fails=True)
    finally:
        added.unlink()
    assert not list(project.folder.glob("reports/report.*"))


def test_an_input_that_moves_costs_one_more_repro(project):
    shelf = project.folder.parent / "shelf"
    moved = shelf.rename(shelf.with_name("aisle"))
    try:
        project.edit("params.yaml", "../shelf", "../aisle")
        assert "once more" in project.run("dvc", "repro", "configure", fails=True)
        assert project.stages_run("repro", "configure") == ["configure"]
    finally:
        moved.rename(shelf)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has its own launcher")
@pytest.mark.parametrize("name", ["python", "python3"])
def test_the_launcher_takes_the_python_that_there_is(root, tmp_path, name):
    (python := tmp_path / name).write_text('#!/bin/sh\necho "$@"\n')
    python.chmod(0o755)
    command = [root / "pipeline/run", "split"]
    said = subprocess.check_output(command, cwd=tmp_path, env={"PATH": str(tmp_path)}, text=True)
    assert said == "-P -m labelwarp.project.stage split\n"
