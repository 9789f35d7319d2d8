"""Settling a warp that was put into a trained baseline: its δ, its solver's steps and its compilation."""

import logging
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from labelwarp.data.stored_rows import spread
from labelwarp.errors import LabelwarpError
from labelwarp.networks.warping import Warping
from labelwarp.tasks.interface import Context
from labelwarp.taxonomy import Taxonomy
from labelwarp.training.devices import compile_or_warn

_PROBE_ROWS = 256
_JOINT_ROWS = 100

log = logging.getLogger(__name__)

Judge = Callable[[nn.Module], dict[str, float]]
"""Scores a frozen warp on the baseline's validation features. The key `validation` decides."""


class Warpable(Protocol):
    """An objective whose model has a warp with its anchors set."""

    warp: Callable[[Tensor], Tensor]

    @property
    def embed(self) -> Callable[[np.ndarray], Tensor]: ...

    @property
    def batch_size(self) -> int: ...

    def judge(self) -> Judge: ...


class Insertion(NamedTuple):
    delta_sweep: list[dict[str, float]]
    compiled: bool


NO_INSERTION = Insertion([], compiled=False)


def settle_warp(
    context: Context,
    objective: Warpable,
    warping: Warping,
    taxonomy: Taxonomy,
    train: np.ndarray,
    probe: Tensor,
) -> Insertion:
    """`train` holds rows of training images, and `probe` comes from `probe_features`."""
    settings = context.settings
    sweep = _choose_delta(warping, objective, probe)
    if settings.warp.joint_start:
        warping.start_from_joint_solution(taxonomy, objective.embed(spread(train, _JOINT_ROWS)))
        sweep = _choose_delta(warping, objective, probe)  # another S wants another δ
    warping.fit_steps(probe)

    compiled = None
    if settings.warp.compile and settings.finetune.steps:
        example = probe[torch.arange(objective.batch_size, device=probe.device) % len(probe)]
        compiled = compile_or_warn(warping.train(), example.requires_grad_(not settings.backbone.frozen))
    objective.warp = warping if compiled is None else compiled
    return Insertion(sweep, compiled is not None)


def probe_features(objective: Warpable, validation: np.ndarray) -> Tensor:
    """Features from across the validation images, on which the solver's error is measured."""
    return objective.embed(spread(validation, _PROBE_ROWS))


@torch.no_grad()
def _choose_delta(warping: Warping, objective: Warpable, probe: Tensor) -> list[dict[str, float]]:
    """Unless δ is set, take the grid's best. Returns the sweep."""
    if warping.settings.delta is not None:
        return []
    judge, sweep = objective.judge(), []
    for delta in tqdm(warping.settings.delta_grid, desc="δ", unit="value", mininterval=2):
        warping.layer.delta = delta
        try:
            warping.fit_steps(probe)
        except LabelwarpError as error:
            log.warning("δ = %g is left out: %s", delta, error)
            continue
        sweep.append({"delta": delta, **judge(warping.frozen())})
    if not sweep:
        raise LabelwarpError("The solver converged for no δ of warp.delta_grid. Add larger values.")
    warping.layer.delta = max(sweep, key=lambda point: (point["validation"], point["delta"]))["delta"]
    log.info("Validation data chose δ = %g.", warping.layer.delta)
    return sweep
