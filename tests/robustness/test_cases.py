"""Mishaps that take several parts of the pipeline to show."""

import os
import subprocess
from functools import partial

import numpy as np
import pytest
import torch
import yaml
from onnx import TensorProto, helper
from PIL import Image
from torch._dynamo.testing import CompileCounter

from labelwarp import Classifier, Taxonomy
from labelwarp.model_file.metadata import describe_encoder
from labelwarp.project.tools import DVC
from labelwarp.research.data.sources import load_image_set
from labelwarp.research.fewshot.heads import HEADS
from labelwarp.research.fewshot.objective import EpisodicObjective, FewShotModel
from labelwarp.research.tasks import TASKS
from labelwarp.research.training import objective
from labelwarp.research.training.weights import digest

CPU = torch.device("cpu")
TAXONOMY = Taxonomy([(f"class{label:02}", f"pair{label // 2}") for label in range(4)])
TINY = {
    "dataset": "folder",
    "episodes": {"ways": 2, "shots": 1, "queries": 2},
    "pretrain.steps": 3,
    "finetune": {"steps": 4, "validate_every": 2},
    "validation.episodes": 5,
    "evaluate.episodes": 5,
    "warp": {"compile": False, "delta": 500, "steps": 2, "refresh_every": 3},
    "prior.strength": 1,
}


@pytest.fixture(scope="module")
def images(make_images):
    return make_images([40] * 4)


@pytest.fixture(scope="module")
def task_with(images, settings_with, tmp_path_factory):
    def make(params):
        settings = settings_with(TINY | params)
        return TASKS[settings.task](settings, images, CPU, tmp_path_factory.mktemp("cache"))

    return make


@pytest.fixture(scope="module")
def start(task_with, tmp_path_factory):
    """The arguments of a fine-tune, but for its checkpoint."""
    split = task_with({}).split(TAXONOMY)
    return split, task_with({}).pretrain(split, tmp_path_factory.mktemp("start") / "run").weights, TAXONOMY


@pytest.fixture
def graphs(monkeypatch):
    """torch.compile traces as ever, but counts its graphs and runs them as they are."""
    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=(counter := CompileCounter())))
    return counter


@pytest.mark.parametrize("anchors", ["class_centres", "batch"])
def test_a_query_scores_alike_alone_among_others_and_shuffled(task_with, start, images, tmp_path, anchors):
    weights = (
        task_with({"warp.anchors": anchors, "warp.delta": 20}).finetune(*start, tmp_path / "run").weights
    )
    model, pixels = FewShotModel.from_weights(weights, CPU), torch.tensor(images.images)
    support, queries, order = pixels[::20], pixels[1:151:2], torch.randperm(75)

    @torch.no_grad()
    def scores(head, queries):
        features = model.warping(model.backbone(torch.cat([support, queries])))
        return head(features[:8].view(1, 4, 2, -1), features[None, 8:])[0]

    for head in HEADS.values():
        together = scores(head, queries)
        torch.testing.assert_close(scores(head, queries[:1]), together[:1], atol=1e-4, rtol=1e-3)
        torch.testing.assert_close(scores(head, queries[order]), together[order], atol=1e-4, rtol=1e-3)


def test_evaluation_changes_no_statistic_and_no_anchor(task_with, start, tmp_path, monkeypatch):
    split, baseline, _ = start
    tuned = task_with({"warp.anchors": "batch"}).finetune(*start, tmp_path / "run").weights
    loaded, load = [], FewShotModel.from_weights
    monkeypatch.setattr(
        FewShotModel, "from_weights", lambda *given: loaded.append(load(*given)) or loaded[-1]
    )
    task_with({}).evaluate(split, baseline, tuned, TAXONOMY)
    assert {digest(model.state_dict()) for model in loaded} == {
        digest(baseline.tensors),
        digest(tuned.tensors),
    }


def test_training_compiles_one_graph_for_each_size_of_batch(task_with, graphs, tmp_path):
    """Through a schedule, anchor refreshes, validations and guesses made without gradients."""
    learner = {"name": "consistency", "labelled_batch": 4, "unlabelled_batch": 6}
    params = {"task": "semisupervised", "labels.fraction": 0.25, "backbone.width": 1, "learner": learner}
    task = task_with(params | {"warp.compile": True, "finetune": {"steps": 30, "validate_every": 10}})
    split = task.split(TAXONOMY)
    task.finetune(split, task.pretrain(split, tmp_path / "pre").weights, TAXONOMY, tmp_path / "run")
    assert graphs.frame_count == 2


def test_a_compiled_run_resumes_eagerly_and_the_reverse(task_with, start, graphs, tmp_path, monkeypatch):
    loss, unbroken = EpisodicObjective.loss, task_with({}).finetune(*start, tmp_path / "unbroken")

    def interrupted(self, step, rng):
        if step == 3:
            raise KeyboardInterrupt
        return loss(self, step, rng)

    for compiled in (True, False):
        with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
            patched.setattr(EpisodicObjective, "loss", interrupted)
            task_with({"warp.compile": not compiled}).finetune(*start, tmp_path / str(compiled))
        resumed = task_with({"warp.compile": compiled}).finetune(*start, tmp_path / str(compiled))
        assert resumed.history.resumed_seconds > 0
        assert resumed.weights.description["compiled"] == compiled
        torch.testing.assert_close(resumed.weights.tensors, unbroken.weights.tensors)


def test_the_metrics_say_that_compilation_failed(task_with, start, tmp_path, monkeypatch):
    monkeypatch.setattr(objective, "compile_or_warn", lambda *_: None)
    task, (split, baseline, _) = task_with({"warp.compile": True}), start
    tuned = task.finetune(*start, tmp_path / "run").weights
    assert task.evaluate(split, baseline, tuned, TAXONOMY).metrics["compiled"] is False


def test_camera_files_are_the_same_tensors_in_training_and_in_prediction(tmp_path):
    upright = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8))
    ramp = Image.fromarray(np.linspace(0, 65535, 256).astype(np.uint16).reshape(16, 16))
    (turn := Image.Exif())[0x0112] = 6
    pictures = [(upright, {}), (upright.rotate(90), {"exif": turn}), (ramp, {})]
    for number, (picture, options) in enumerate(pictures):
        (tmp_path / f"images/{number}").mkdir(parents=True)
        picture.save(tmp_path / f"images/{number}/0.png", **options)
    trained = load_image_set("folder", cache=tmp_path, local=tmp_path / "images", size=16).images

    ports = [
        [helper.make_tensor_value_info(name, TensorProto.UINT8, ["N", 16, 16, 3])]
        for name in ("images", "features")
    ]
    graph = helper.make_graph([helper.make_node("Identity", ["images"], ["features"])], "pixels", *ports)
    encoder = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    describe_encoder(encoder)
    seen = Classifier(encoder.SerializeToString(), "pixels").features(sorted(tmp_path.glob("images/*/0.png")))
    np.testing.assert_array_equal(seen, trained)
    np.testing.assert_array_equal(trained[:2], [np.asarray(upright)] * 2)
    np.testing.assert_array_equal(trained[2, ..., 0].ravel(), np.arange(256))


def test_repro_and_experiments_both_use_an_edit_of_params(tmp_path):
    from checks.tiny_project import make_tiny_project

    make_tiny_project(project := tmp_path / "project", "fewshot", {"seed": 40})
    identity = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    environment = os.environ | identity | {"DVC_SITE_CACHE_DIR": str(tmp_path / "site")}
    for seed, command in enumerate([["repro"], ["exp", "run"]], 41):
        params = project / "params.yaml"
        params.write_text(params.read_text().replace(f"seed: {seed - 1}", f"seed: {seed}"))
        subprocess.run([*DVC, *command, "configure"], cwd=project, env=environment, check=True)
        assert yaml.safe_load((project / "pipeline/resolved.yaml").read_text())["seed"] == seed
