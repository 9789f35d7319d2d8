import errno
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from labelwarp import LabelwarpError
from labelwarp.research.settings import Schedule
from labelwarp.research.training import loop
from labelwarp.research.training.devices import select_device
from labelwarp.research.training.loop import learning_rate, make_optimiser, train
from labelwarp.research.training.muon import orthogonalised
from labelwarp.research.training.weights import Weights

SCHEDULE = Schedule(steps=50, learning_rate=0.05, validate_every=20)


class Regression:
    """With dropout and batch statistics, so that resuming has to restore everything."""

    def __init__(self, stop_at=None, nan_at=None, scores=None):
        torch.manual_seed(0)
        self.model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 1))
        self.stop_at, self.nan_at, self.scores = stop_at, nan_at, scores
        self.steps, self.validated = [], []

    def loss(self, step, rng):
        if step == self.stop_at:
            raise KeyboardInterrupt
        self.steps.append(step)
        inputs = torch.tensor(rng.normal(size=(16, 4)), dtype=torch.float32)
        loss = (self.model(inputs)[:, 0] - inputs[:, 0]).square().mean()
        return loss * float("nan") if step == self.nan_at else loss

    def validate(self):
        self.validated.append(self.model[0].weight.clone())
        return {"validation": self.scores.pop(0) if self.scores else float(self.model[1].num_batches_tracked)}


def run(objective, checkpoint):
    return train(objective, SCHEDULE, seed=(0,), checkpoint=checkpoint, title="test").curve


DAMAGE = {
    "tensor": lambda stored: stored[:-4] + b"oops",
    "step": lambda stored: stored.replace(b'step\\": 20, \\"seconds', b'step\\": 30, \\"seconds'),
    "key": lambda stored: stored.replace(b"sha256", b"sha257"),
    "cut": lambda stored: stored[: len(stored) // 2],
    "emptied": lambda stored: b"",
}


@pytest.mark.parametrize(
    ("seconds", "damage", "first_step"),
    [(1e9, None, 20), (0, None, 30), *((1e9, name, 0) for name in DAMAGE)],
)
def test_an_interrupted_run_ends_as_an_unbroken_one(
    tmp_path, caplog, monkeypatch, seconds, damage, first_step
):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", seconds)
    unbroken, resumed, checkpoint = Regression(), Regression(), tmp_path / "broken"
    curve = run(unbroken, tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        run(Regression(stop_at=33), checkpoint)
    if damage:
        checkpoint.write_bytes(DAMAGE[damage](checkpoint.read_bytes()))

    assert run(resumed, checkpoint) == curve
    assert resumed.steps[0] == first_step
    assert ("starts afresh" in caplog.text) == bool(damage)
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0)
    assert curve[-1]["loss"] < curve[1]["loss"]


@pytest.mark.parametrize("optimiser", ["sgd", "adamw"])
def test_channels_last_weights_resume_exactly(tmp_path, optimiser):
    def trained(checkpoint, stop_at=None):
        objective = Regression(stop_at)
        convolution = nn.Conv2d(2, 8, (1, 2)).to(memory_format=torch.channels_last)
        objective.model[0] = nn.Sequential(nn.Unflatten(1, (2, 1, 2)), convolution, nn.Flatten())
        objective.model[0].weight = convolution.weight
        train(objective, replace(SCHEDULE, optimiser=optimiser), seed=(0,), checkpoint=checkpoint, title="")
        return objective.validated[-1]

    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "broken", stop_at=33)
    assert torch.equal(trained(tmp_path / "broken"), trained(tmp_path / "unbroken"))


def test_a_full_disk_stops_the_run_and_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    def half_written(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    checkpoint, resumed = tmp_path / "folder/checkpoint", Regression()
    with pytest.raises(KeyboardInterrupt):
        run(Regression(stop_at=21), checkpoint)
    with monkeypatch.context() as full, pytest.raises(LabelwarpError, match=r"checkpoint: No space .* rerun"):
        full.setattr(Path, "write_bytes", half_written)
        run(Regression(), checkpoint)
    assert list(checkpoint.parent.iterdir()) == [checkpoint]
    assert run(resumed, checkpoint) == run(Regression(), tmp_path / "unbroken")
    assert resumed.steps[0] == 20


def test_two_equal_experiments_can_share_a_checkpoint(tmp_path):
    """The second starts from the first one's checkpoint, overtakes it, and removes the file."""

    class Overtaken(Regression):
        def loss(self, step, rng):
            if step == 25:
                with torch.random.fork_rng(devices=[]):
                    curves.append(run(Regression(), checkpoint))
                checkpoint.unlink()
            return super().loss(step, rng)

    checkpoint, curves = tmp_path / "shared", []
    curves.append(run(Overtaken(), checkpoint))
    assert curves == [run(Regression(), tmp_path / "alone")] * 2


def test_the_last_state_that_validates_best_is_kept(tmp_path):
    objective = Regression(scores=[1, 3, 3, 2])
    run(objective, tmp_path / "checkpoint")
    assert torch.equal(objective.model[0].weight, objective.validated[2])


def test_a_non_finite_loss_names_its_step_and_the_last_good_checkpoint(tmp_path):
    with pytest.raises(LabelwarpError, match=r"nan at step 24\. The last good checkpoint is .*kept"):
        run(Regression(nan_at=23), tmp_path / "kept")
    assert Weights.load(tmp_path / "kept").description["step"] == 20


def test_a_non_finite_gradient_of_a_finite_loss_reaches_no_checkpoint(tmp_path):
    objective = Regression()
    objective.model[0].weight.register_hook(lambda grad: grad / 0 if objective.steps[-1] == 39 else grad)
    with pytest.raises(LabelwarpError, match=r"weights were not finite after step 40\. The last good"):
        run(objective, tmp_path / "kept")
    assert Weights.load(tmp_path / "kept").description["step"] == 20


def test_divergence_is_named_before_what_stumbles_on_it(tmp_path):
    class WithAnchors(Regression):
        def loss(self, step, rng):
            if step == 25:
                raise LabelwarpError("The anchors contain NaN.")
            return super().loss(step, rng)

    with pytest.raises(LabelwarpError, match="nan at step 24"):
        run(WithAnchors(nan_at=23), tmp_path / "kept")


@pytest.mark.parametrize(
    ("phase", "steps"),
    [
        ("pretrain", (0, 19_999, 20_000, 39_999, 40_000, 50_000)),
        ("finetune", (0, 6_600, 6_700, 13_300, 13_400, 16_700)),
    ],
)
def test_the_papers_schedule(settings_with, phase, steps):
    schedule = getattr(settings_with({"preset": "paper"}), phase)
    rates = [learning_rate(schedule, step) for step in steps]
    assert rates == pytest.approx([0.1, 0.1, 0.006, 0.006, 0.0012, 0.00024])


def test_weights_from_a_later_release_are_refused_by_name(tmp_path):
    save_file(
        {"w": torch.zeros(1)}, tmp_path / "new.safetensors", {"labelwarp": json.dumps({"format_version": 99})}
    )
    with pytest.raises(LabelwarpError, match=r"new\.safetensors has format version 99"):
        Weights.load(tmp_path / "new.safetensors")


def test_a_checkpoint_from_a_later_release_is_refused_and_kept(tmp_path):
    save_file({"w": torch.zeros(1)}, tmp_path / "new", {"labelwarp": json.dumps({"format_version": 99})})
    stored = (tmp_path / "new").read_bytes()
    with pytest.raises(LabelwarpError, match="new has format version 99"):
        run(Regression(), tmp_path / "new")
    assert (tmp_path / "new").read_bytes() == stored


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_an_absent_device_is_an_error():
    with pytest.raises(LabelwarpError, match="device is cuda"):
        select_device("cuda")


def test_without_a_compiler_there_is_one_warning_and_no_compiled_module(tmp_path):
    script = (
        "import torch; from labelwarp.research.training.devices import compile_or_warn\n"
        "print(compile_or_warn(torch.nn.Tanh(), torch.ones(3, requires_grad=True)))"
    )
    environment = os.environ | {"CXX": str(tmp_path / "nothing"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    finished = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert finished.stdout.strip() == "None"
    assert finished.stderr.count("Training without torch.compile") == 1


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_their_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-4, rtol=0)
    assert ((core.diag() - 1).abs() < 0.35).all()
    assert not orthogonalised(torch.zeros(shape)).any()


def test_muon_turns_kernels_downhill_at_their_length_and_gives_the_rest_to_sgd():
    def after_one_step(optimiser):
        torch.manual_seed(0)
        layer = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
        before = layer.weight.detach().clone()
        layer(torch.randn(8, 3, 5, 5)).square().mean().backward()
        gradient = layer.weight.grad
        make_optimiser(layer, Schedule(optimiser=optimiser, learning_rate=0.1)).step()
        return layer.requires_grad_(False), before, gradient

    (layer, before, gradient), (plain, _, _) = after_one_step("muon"), after_one_step("sgd")
    assert torch.equal(layer.bias, plain.bias)
    torch.testing.assert_close(layer.weight.norm(), before.norm())
    assert 0.005 < (layer.weight - before).norm() / before.norm() <= 0.02  # less the part along the kernel
    assert ((layer.weight - before) * gradient).sum() < 0
