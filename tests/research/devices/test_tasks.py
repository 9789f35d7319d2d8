"""Heads, training and export on a GPU against the CPU."""

from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from labelwarp.model_file.runtime import open_session, provider_of, starts_cuda
from labelwarp.research.data import store
from labelwarp.research.export.encoder import export_encoder
from labelwarp.research.export.speed import time_encoder
from labelwarp.research.fewshot import objective
from labelwarp.research.fewshot.heads import HEADS
from labelwarp.research.training import ranks
from labelwarp.research.training.loop import make_optimiser, take_step
from labelwarp.research.training.weights import digest
from labelwarp.warp import layer

pytestmark = pytest.mark.gpu

CPU = torch.device("cpu")
ONE_OF_EACH_TASK = ["proto", "shot_vae", "consistency"]


@pytest.mark.parametrize("head", HEADS)
def test_a_head_agrees_with_the_cpu(device, head):
    def logits_and_gradients(device):
        torch.manual_seed(0)
        support, query = (
            torch.randn(shape).to(device).requires_grad_() for shape in [(4, 5, 3, 32), (4, 7, 32)]
        )
        logits = HEADS[head](support, query)
        gradients = torch.autograd.grad(logits.square().sum(), [support, query])
        return [tensor.detach().cpu() for tensor in (logits, *gradients)]

    for found, expected in zip(logits_and_gradients(device), logits_and_gradients(CPU), strict=True):
        assert (found - expected).norm() < 2e-3 * expected.norm()


def test_a_step_agrees_with_the_cpu_in_float32_and_repeats_in_mixed_precision(
    device, prepare, taxonomy, case, monkeypatch
):
    def step(device, dropout):
        run = prepare(case, device)
        run.objective.add_warp(taxonomy, run.settings.warp, seed=0)
        model = run.objective.model
        for module in [] if dropout else model.modules():  # each device draws its own masks
            if "Drop" in type(module).__name__:
                module.forward = lambda maps: maps
        optimiser = make_optimiser(model, run.settings.finetune)
        loss = take_step(run.objective, optimiser, 0, (0,)).item()
        return loss, torch.cat([parameter.grad.flatten().cpu() for parameter in model.parameters()])

    first, second = (step(device, dropout=True) for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)

    monkeypatch.setattr(ranks, "mixed_precision", lambda *_: nullcontext())
    (loss, gradient), (expected_loss, expected) = (step(where, dropout=False) for where in (device, CPU))
    assert loss == pytest.approx(expected_loss, rel=1e-3)
    assert (gradient - expected).norm() < 0.03 * expected.norm()  # rounding can switch a ReLU or a maximum


@pytest.mark.parametrize(
    ("case", "params"),
    [
        ("proto", {"head.pretrain_with": "cosine", "pretrain.optimiser": "muon", "warp.kernel": "gaussian"}),
        ("released", {"warp.compile": True, "episodes.separate_batch_norm": True}),
        ("ridge", {"episodes.per_step": 8}),
        ("svm", {"episodes.per_step": 8, "backbone": {"name": "wrn", "depth": 10, "width": 1}}),
    ],
)
def test_replayed_steps_give_the_weights_of_plain_ones(
    device, prepare, taxonomy, case, params, tmp_path, monkeypatch
):
    def trained(folder):
        run = prepare(case, device, params | {"pretrain.keep": "last", "finetune.keep": "last"})
        baseline = run.task.pretrain(run.split, folder / "baseline").weights
        tuned = run.task.finetune(run.split, baseline, taxonomy, folder / "tuned")
        return tuned.history.curve, digest(tuned.weights.tensors)

    if case == "svm":
        monkeypatch.setattr(layer, "MOST_DENSE_NODES", 0)  # the compact form
    monkeypatch.setattr(objective, "Replay", recorder := Mock(wraps=objective.Replay))
    replayed = trained(tmp_path / "replayed")
    assert recorder.call_count == (2 if device.type == "cuda" else 0)
    monkeypatch.setattr(objective, "Replay", lambda loss, *_: loss)
    assert replayed == trained(tmp_path / "plain")


@pytest.mark.parametrize("case", ONE_OF_EACH_TASK)
def test_training_resumes_exactly_whether_images_are_resident_or_streamed(
    device, prepare, taxonomy, case, tmp_path, monkeypatch
):
    run = prepare(case, device)
    baseline, loss = run.task.pretrain(run.split, tmp_path / "baseline").weights, type(run.objective).loss

    def interrupted(self, step, rng):
        if step == 3:
            raise KeyboardInterrupt
        return loss(self, step, rng)

    unbroken = run.task.finetune(run.split, baseline, taxonomy, tmp_path / "unbroken")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(type(run.objective), "loss", interrupted)
        run.task.finetune(run.split, baseline, taxonomy, tmp_path / "broken")
    monkeypatch.setattr(store, "_room", lambda _: 0)
    resumed = replace(run.task).finetune(run.split, baseline, taxonomy, tmp_path / "broken")
    assert resumed.history.resumed_seconds > 0
    assert resumed.history.curve == unbroken.history.curve
    assert digest(resumed.weights.tensors) == digest(unbroken.weights.tensors)


@pytest.mark.parametrize("case", ONE_OF_EACH_TASK[:2])
def test_onnx_runtime_runs_on_the_device_if_it_can_and_agrees_with_pytorch(
    device, prepare, taxonomy, case, tmp_path
):
    run = prepare(case, device, {"evaluate.episodes": 10})
    baseline = run.task.pretrain(run.split, tmp_path / "baseline").weights
    tuned = run.task.finetune(run.split, baseline, taxonomy, tmp_path / "tuned").weights
    metrics = run.task.evaluate(run.split, baseline, tuned, taxonomy).metrics
    assert all(0 < accuracy <= 100 for accuracy in metrics["accuracy"].values())

    backbone, warp, examples, *_ = run.task.deployable(run.split, tuned, taxonomy)
    encoder = export_encoder(backbone, warp, examples)
    runs_on = device.type if starts_cuda() else "cpu"
    session = open_session(encoder.SerializeToString(), runs_on)
    provider = f"{runs_on.upper()}ExecutionProvider"
    assert provider_of(session) == time_encoder(encoder, runs_on)["provider"] == provider
    expected = warp(backbone(torch.tensor(examples))).detach().numpy()
    for batch in (1, 2, 37):
        (found,) = session.run(["features"], {"images": examples[:batch]})
        errors = np.linalg.norm(found - expected[:batch], axis=1) / np.linalg.norm(expected[:batch], axis=1)
        assert errors.max() < 1e-3
