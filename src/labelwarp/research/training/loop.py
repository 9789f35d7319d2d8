"""The training loop of every task, with checkpoints from which a killed run continues as if unbroken.

A checkpoint is written at each validation, and on every tenth step once 15 seconds have passed.
"""

import logging
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError, NewerFormatError
from labelwarp.progress import progress_bar
from labelwarp.research.results import Curve, Scores
from labelwarp.research.settings import Schedule
from labelwarp.research.training.devices import seeded
from labelwarp.research.training.muon import Muon
from labelwarp.research.training.ranks import StepLoss, averaged, follow_first, on_first, rank
from labelwarp.research.training.weights import Weights, snapshot

CHECKPOINT_SECONDS = 15.0
# Reading a loss makes the host wait for the device, so losses are read in batches.
_READ_LOSSES_EVERY = 10
_WARM_UP = 0.15
_MOMENTUM = 0.9

log = logging.getLogger(__name__)


class Objective(Protocol):
    @property
    def model(self) -> nn.Module: ...

    def loss(self, step: int, rng: np.random.Generator) -> Tensor:
        """The loss of one batch, drawn with `rng` alone."""

    def validate(self) -> Scores:
        """Return the accuracy on validation data as `validation`, with anything else for the curve."""


@dataclass
class TrainingState:
    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last validation
    curve: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


class History(NamedTuple):
    curve: Curve
    resumed_seconds: float  # spent by earlier, interrupted attempts


def learning_rate(schedule: Schedule, step: int) -> float:
    """The paper's stepped schedule if `drops` is set; otherwise a linear warm-up and a cosine to zero."""
    done = (step + 0.5) / schedule.steps
    if schedule.drops is not None:
        factors = [factor for start, factor in sorted(map(tuple, schedule.drops)) if done >= start]
        return schedule.learning_rate * (factors[-1] if factors else 1.0)
    if done < _WARM_UP:
        return schedule.learning_rate * done / _WARM_UP
    return schedule.learning_rate * (1 + math.cos(math.pi * (done - _WARM_UP) / (1 - _WARM_UP))) / 2


def make_optimiser(model: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups: list[dict[str, Any]] = [
        {
            "params": [parameter for parameter in trained if parameter.ndim],
            "weight_decay": schedule.weight_decay,
        },
        {"params": [parameter for parameter in trained if not parameter.ndim]},  # the logits' scale
    ]
    if schedule.optimiser == "adamw":
        fused = trained[0].device.type in ("cpu", "cuda")
        return torch.optim.AdamW(groups, schedule.learning_rate, weight_decay=0, fused=fused)
    if schedule.optimiser == "muon":
        return Muon(groups, schedule.learning_rate, _MOMENTUM)
    return torch.optim.SGD(groups, schedule.learning_rate, momentum=_MOMENTUM, nesterov=True)


def take_step(
    objective: Objective,
    optimiser: torch.optim.Optimizer,
    step: int,
    seed: Sequence[int],
    shared_loss: StepLoss | None = None,
) -> Tensor:
    """Take one optimiser step. `shared_loss` is the loss as `averaged` wraps it for several processes."""
    # A step's randomness depends on its number alone, so a checkpoint needs no generator's state.
    rng = np.random.default_rng([*seed, step])
    device = next(objective.model.train().parameters()).device
    with seeded(int(rng.integers(2**63)) + rank(), device):  # each share has its own dropout
        loss = (shared_loss or objective.loss)(step, rng)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.detach()


def train(
    objective: Objective, schedule: Schedule, *, seed: Sequence[int], checkpoint: Path, title: str
) -> History:
    """Train, resuming from `checkpoint`, and leave the model in the state that `schedule` keeps."""
    model = objective.model
    optimiser = make_optimiser(model, schedule)
    progress = resume(checkpoint, model, optimiser)
    shared_loss = averaged(model, objective.loss)
    resumed_seconds = progress.seconds
    started = saved = time.monotonic()
    if not progress.curve:
        _validate(objective, progress, schedule)

    unread: list[Tensor] = []

    def read_losses() -> None:
        losses = [loss.item() for loss in unread]
        _require_finite(losses, model, progress.step, checkpoint)
        progress.losses += losses
        unread.clear()

    def save_if_due() -> None:
        nonlocal saved
        if not progress.losses or time.monotonic() - saved > CHECKPOINT_SECONDS:  # none after a validation
            saved = time.monotonic()
            progress.seconds = resumed_seconds + saved - started
            save_checkpoint(checkpoint, model, optimiser, progress)

    with progress_bar(title, total=schedule.steps, unit="steps", initial=progress.step) as bar:
        while progress.step < schedule.steps:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(schedule, progress.step)
            try:
                unread.append(take_step(objective, optimiser, progress.step, seed, shared_loss))
            except (LabelwarpError, torch.linalg.LinAlgError):
                read_losses()  # an earlier step may have diverged
                raise
            progress.step += 1
            bar.update()

            validating = progress.step % schedule.validate_every == 0 or progress.step == schedule.steps
            if not validating and progress.step % _READ_LOSSES_EVERY:
                continue
            read_losses()
            if validating:
                _validate(objective, progress, schedule)
                bar.set_postfix(
                    {key: progress.curve[-1][key] for key in ("loss", "validation")}, refresh=False
                )
            on_first(save_if_due)

    if schedule.keep == "best":
        model.load_state_dict(progress.best)
    return History(progress.curve, resumed_seconds)


def _validate(objective: Objective, progress: TrainingState, schedule: Schedule) -> None:
    objective.model.eval()
    with torch.no_grad():
        point = {"step": progress.step, **on_first(objective.validate)}
    follow_first(objective.model)
    if progress.losses:
        point["loss"] = round(statistics.fmean(progress.losses), 4)
    best_yet = all(point["validation"] >= earlier["validation"] for earlier in progress.curve)
    if best_yet and schedule.keep == "best":
        progress.best = snapshot(objective.model.state_dict())
    progress.curve.append(point)
    progress.losses = []


def _require_finite(losses: list[float], model: nn.Module, last_step: int, checkpoint: Path) -> None:
    """Stop if a loss or a weight is not finite. A finite loss can still have a gradient that is not."""
    faults = [
        f"The loss was {loss} at step {step}."
        for step, loss in enumerate(losses, last_step - len(losses) + 1)
        if not math.isfinite(loss)
    ]
    if not nn.utils.get_total_norm(model.parameters()).isfinite():
        faults.append(f"The weights were not finite after step {last_step}.")
    if faults:
        kept = (
            f"The last good checkpoint is {checkpoint}." if checkpoint.exists() else "There is no checkpoint."
        )
        raise LabelwarpError(f"{faults[0]} {kept} Lower the learning rate.")


def save_checkpoint(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, progress: TrainingState
) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    tensors |= {f"best/{name}": tensor for name, tensor in progress.best.items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
    counters = {name: value for name, value in vars(progress).items() if name != "best"}
    Weights(tensors, counters).save(path)


def resume(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer) -> TrainingState:
    """Load the checkpoint into the model and the optimiser, if there is a sound one."""
    stored = on_first(lambda: _read(path))
    if stored is None:
        return TrainingState()

    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in stored.tensors.items():
        group, name = key.split("/", 1)
        groups[group][name] = tensor
    model.load_state_dict(groups.pop("model"))
    progress = TrainingState(**stored.description, best=groups.pop("best", {}))
    state = {int(index): tensors for index, tensors in groups.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    # Stored tensors are contiguous, and a fused optimiser pairs them with channels-last weights by address.
    for parameter, moments in optimiser.state.items():
        for name, moment in moments.items():
            if moment.shape == parameter.shape and moment.ndim:
                moments[name] = torch.empty_like(parameter).copy_(moment)
    log.info("Resuming from step %d.", progress.step)
    return progress


def _read(path: Path) -> Weights | None:
    try:
        return Weights.load(path)
    except FileNotFoundError:
        log.info("Starting from step 0.")
    except NewerFormatError:
        raise
    except LabelwarpError:
        log.warning("The checkpoint %s is damaged, so training starts afresh.", path)
    return None
