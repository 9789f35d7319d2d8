"""Both tasks from split to export, in one process and at a tiny size."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from labelwarp import Classifier, LabelwarpError, Taxonomy
from labelwarp.model_file.graph import attach, check_head
from labelwarp.research.data.image_set import UNLABELLED
from labelwarp.research.export.encoder import check_parity, export_encoder
from labelwarp.research.partly_labelled import generative
from labelwarp.research.partly_labelled.learners import LEARNERS
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.partly_labelled.task import PartlyLabelledTask
from labelwarp.research.training.loop import make_optimiser, take_step
from labelwarp.research.training.weights import digest

CPU = torch.device("cpu")
TINY = {
    "task": "semisupervised",
    "dataset": "folder",
    "labels.fraction": 0.25,
    "backbone.width": 1,
    "learner": {"labelled_batch": 8, "unlabelled_batch": 12, "latent": 4, "decoder_width": 2},
    "pretrain": {"steps": 2, "validate_every": 10},
    "finetune": {"steps": 3, "validate_every": 3},
    "warp": {"compile": False, "delta_grid": [50, 500], "refresh_every": 2},
}
TAXONOMY = Taxonomy([(f"class{label:02}", f"pair{label // 2}") for label in range(4)])
WITH_Q = {"constraint.enabled": True, "warp.enabled": False}


@pytest.fixture(scope="module")
def images(make_images):
    return make_images([48] * 4)


@pytest.fixture(scope="module")
def task_with(images, settings_with, tmp_path_factory):
    def make(params, images=images):
        return PartlyLabelledTask(settings_with(TINY | params), images, CPU, tmp_path_factory.mktemp("cache"))

    return make


def objective_of(task, split=None):
    """With what the settings switch on, on a fresh model."""
    torch.manual_seed(0)
    objective = task.pretraining(task.split(TAXONOMY) if split is None else split)
    objective.ramp_steps = 0
    task.add_methods(objective, TAXONOMY)
    return objective


def weights_after_steps(task, split):
    objective = objective_of(task, split)
    optimiser = make_optimiser(objective.model, task.settings.finetune)
    assert all(take_step(objective, optimiser, step, (0,)).isfinite() for step in range(3))
    return digest(objective.model.state_dict())


@pytest.mark.parametrize(
    ("params", "peeks"),
    [
        *(({"learner.name": name}, False) for name in LEARNERS),
        ({"learner.name": "m2", "learner.exact_sum": True, "labels.coarse_fraction": 0.2}, False),
        ({"learner.name": "m2", "learner.conditional": True, "learner.decoder": "perceptron"}, False),
        (WITH_Q | {"learner.name": "agreement", "backbone.name": "small_cnn"}, False),
        ({"learner.name": "shot_vae", "learner.optimal_match": True, "warp.kernel": "gaussian"}, False),
        ({"learner.name": "consistency", "distort.elastic": 0.1, "constraint.enabled": True}, False),
        (
            WITH_Q | {"backbone.name": "mlp", "constraint.reconstruction_weight": 1, "augment.noise": 0.3},
            False,
        ),
        (WITH_Q | {"backbone.name": "cnn", "constraint.reconstruction_weight": 1}, False),
        (WITH_Q | {"constraint.target": "marked", "constraint.switch_step": 0}, False),
        (WITH_Q | {"constraint.target": "marked", "constraint.mark_chance": 0.9}, True),
        (WITH_Q | {"constraint.target": "marked", "constraint.marks": "range"}, True),
        (WITH_Q | {"constraint.target": "batch_oracle"}, True),
    ],
)
def test_only_the_oracle_and_the_marks_see_hidden_labels(task_with, images, params, peeks):
    task = task_with(params)
    split = task.split(TAXONOMY)
    labels, hidden = images.labels.copy(), np.union1d(split.unlabelled, split.test)
    labels[hidden] = np.random.default_rng(0).integers(2, size=len(hidden))
    scrambled = replace(task, images=replace(images, labels=labels))
    assert (weights_after_steps(task, split) != weights_after_steps(scrambled, split)) == peeks


@pytest.mark.parametrize("shared", [True, False])
def test_the_decoders_gradients_reach_s_only_when_it_is_shared(task_with, shared):
    objective = objective_of(task_with({"learner.name": "m2", "warp.share_with_decoder": shared}))
    model = objective.model
    model.generator.decoder(model.codes(torch.randn(4, 4), torch.eye(4))).square().sum().backward()
    (offsets,) = model.warping.parameters()
    assert (offsets.grad is not None and bool(offsets.grad.any())) == shared


def test_sharing_s_leaves_the_decoder_as_it_was(task_with):
    objective, latents = (
        objective_of(task_with({"learner.name": "m2", "warp.enabled": False})),
        torch.randn(4, 4),
    )
    model = objective.model.eval()
    before = model.generator.decoder(model.codes(latents, torch.eye(4)))
    objective.add_warp(TAXONOMY, task_with({}).settings.warp, seed=0)
    assert model.codes(latents, torch.eye(4)).shape == (4, 4 + len(TAXONOMY.nodes))
    torch.testing.assert_close(model.generator.decoder(model.codes(latents, torch.eye(4))), before)


def test_the_exact_sum_is_the_mean_over_drawn_classes(task_with, monkeypatch):
    def loss(params):
        objective = objective_of(
            task_with({"learner.name": "m2", "learner.weight": 1, "warp.enabled": False} | params)
        )
        objective.model.eval().classifier.weight.data.zero_()
        objective.model.classifier.bias.data = weights.log()
        objective.model.generator.decoder.entry.weight.data *= 3000  # so that the class matters
        return objective.loss(0, np.random.default_rng(0)).item()

    weights, drawn = torch.tensor([0.1, 0.2, 0.3, 0.4]), []
    for label in range(4):
        monkeypatch.setattr(generative, "_drawn_classes", lambda _, label=label: torch.eye(4)[[label] * 12])
        drawn.append(loss({}))
    assert np.ptp(drawn) > 1e-3 * drawn[0]
    assert loss({"learner.exact_sum": True}) == pytest.approx(weights.numpy() @ drawn, rel=1e-5)


@pytest.mark.parametrize(("step", "surplus"), [(0, 4), (5, 2), (10, 0), (20, 0)])
def test_the_weight_of_the_divergence_falls_to_one(task_with, step, surplus):
    def loss(weight):
        params = {"learner.name": "m2", "learner.weight": 1, "learner.initial_kl_weight": weight}
        objective = objective_of(task_with(params | {"warp.enabled": False}))
        objective.ramp_steps, moments = 10, objective.model.generator.moments
        moments.weight.data.zero_()
        moments.bias.data = torch.tensor([3.0] * 4 + [0.0] * 4)  # KL(N(3, 1)‖N(0, 1)) = 4.5 nats a latent
        return objective.loss(step, np.random.default_rng(0)).item()

    both_bounds = 2 * 4 * 4.5 * generative.ramp(step / 10)
    assert loss(5) - loss(1) == pytest.approx(surplus * both_bounds, abs=0.02)


@pytest.mark.parametrize(("learner", "anchors"), [("supervised", 20 + 96), ("m2", 20)])
def test_unlabelled_images_join_the_anchors_only_without_a_decoder(task_with, learner, anchors):
    assert len(objective_of(task_with({"learner.name": learner})).model.warping.layer.anchors) == anchors


def test_the_bootstrap_phase_ends_at_the_switch_accuracy_and_a_checkpoint_knows(task_with):
    never, at_once = (objective_of(task_with(WITH_Q | {"constraint.switch_accuracy": at})) for at in (100, 0))
    with torch.no_grad():
        never.validate(), at_once.validate()
    assert not never.model.trusts_itself
    never.model.load_state_dict(at_once.model.state_dict())
    assert never.model.trusts_itself


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"learner.name": "m3"}, "Choices: supervised, m2"),
        ({"learner.name": "m2", "backbone.name": "timm/x"}, "frozen backbone"),
        (WITH_Q, "frequencies are unknown"),
        (WITH_Q | {"constraint.frequencies": {"pair9": 0.5}}, "neither a class nor a node"),
        (WITH_Q | {"constraint.frequencies": "uniform", "constraint.target": "marked"}, "hidden labels"),
    ],
)
def test_bad_settings_stop_the_split(task_with, images, params, message):
    partly = replace(images, labels=np.where(np.arange(192) % 4, images.labels, UNLABELLED))
    with pytest.raises(LabelwarpError, match=message):
        task_with(params, partly).split(TAXONOMY)


def test_a_coarse_label_hides_its_class_from_the_constraint(task_with, images):
    labels = np.where(np.arange(192) % 4, images.labels, 4)
    coarse = replace(images, labels=labels, classes=(*images.classes, "pair0"))
    with pytest.raises(LabelwarpError, match="a coarse one"):
        task_with(WITH_Q, coarse).split(TAXONOMY)


@pytest.fixture(scope="module")
def run(task_with, tmp_path_factory):
    params = {"learner.name": "m2", "constraint.enabled": True, "constraint.reconstruction_weight": 0.01}
    learnable = {
        "backbone.name": "conv4",
        "augment": {"flip": False, "crop_padding": 0},
        "pretrain.steps": 30,
    }
    task, folder = (
        task_with(params | learnable),
        tmp_path_factory.mktemp("run"),
    )
    split = task.split(TAXONOMY)
    baseline = task.pretrain(split, folder / "pretrain").weights
    control, tuned = (
        task.finetune(split, baseline, taxonomy, folder / name).weights
        for name, taxonomy in (("control", None), ("tuned", TAXONOMY))
    )
    return task, split, control, tuned


def test_the_arms_learn_and_have_the_same_metrics(run):
    task, split, control, tuned = run
    metrics, comparison, exhibits = task.evaluate(split, control, tuned, TAXONOMY)
    arms = comparison["arms"]
    assert list(arms) == ["baseline", "+W+Q", "whitening"]
    assert arms["baseline"]["accuracy"]["top1"] > 45  # chance is 25
    gain = metrics["accuracy"]["top1"] - arms["baseline"]["accuracy"]["top1"]
    assert comparison["differences"]["+W+Q - baseline"]["top1"]["mean"] == pytest.approx(gain, abs=0.02)
    assert 6 < metrics["negative_elbo"]["bits_per_dimension"] < 9  # noisy pixels are nearly incompressible
    assert sum(exhibits["counts"]["+W+Q"]) == len(split.test)
    assert all(mistake["truth"] != mistake["predicted"] for mistake in exhibits["mistakes"])
    assert task.evaluate(split, control, control, TAXONOMY).metrics.keys() == metrics.keys()


def test_the_exported_classifier_predicts_as_pytorch_does(run, images, tmp_path):
    task, split, _, tuned = run
    backbone, warp, examples, head = task.deployable(split, tuned, TAXONOMY)
    model = attach(export_encoder(backbone, warp, examples), head)
    check_parity(model, backbone, warp, examples)
    check_head(head, warp(backbone(torch.tensor(examples))).detach().numpy())
    classifier, pixels = Classifier(model.SerializeToString(), "classifier"), images.images[split.test]
    with torch.no_grad():
        logits = (
            PartlyLabelledModel.from_weights(tuned, CPU)
            .classifier(warp(backbone(torch.tensor(pixels))))
            .numpy()
        )
    found = np.log(classifier.probabilities(pixels))
    ratios = (found - found.mean(axis=1, keepdims=True)).std(axis=1) / logits.std(axis=1)
    assert found.argmax(axis=1).tolist() == logits.argmax(axis=1).tolist()
    assert ratios == pytest.approx(ratios[0], rel=1e-2)  # one temperature
    scorer = task.scorer(split, TAXONOMY)
    network = PartlyLabelledModel.from_weights(tuned, CPU)
    with torch.no_grad():
        scored = scorer.score(scorer.network(network))
    np.testing.assert_allclose(scored.probabilities, np.exp(found), atol=1e-3)

    (tmp_path / "new").mkdir()
    Image.fromarray(pixels[0]).save(tmp_path / "new/0.png")
    distances = np.array([[0, 1, 2, 2], [1, 0, 2, 2], [2, 2, 0, 1], [2, 2, 1, 0]])
    (prediction,) = classifier.predict(tmp_path, top_k=4, least_risk=True)
    assert [guess.label for guess in prediction.top] == [
        images.classes[i] for i in (distances @ np.exp(found[0])).argsort()
    ]
    with pytest.raises(LabelwarpError, match=r"Use encoder\.onnx"):
        classifier.with_support(tmp_path)
