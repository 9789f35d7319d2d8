"""Everything that a killed run needs in order to continue as if it had not stopped.

A checkpoint is written at each validation, and on every tenth step once 15 seconds have passed.
"""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError, NewerFormatError
from labelwarp.research.training.ranks import on_first
from labelwarp.research.training.weights import Weights

log = logging.getLogger(__name__)


@dataclass
class TrainingState:
    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last validation
    curve: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)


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
