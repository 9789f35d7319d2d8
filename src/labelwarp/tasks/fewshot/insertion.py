"""Inserting the warp into a trained baseline: its anchors, its δ, its solver's steps and its compilation."""

import logging
import statistics
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from labelwarp.data.anchors import choose_anchors
from labelwarp.data.splits import Split
from labelwarp.errors import LabelwarpError
from labelwarp.networks.warping import Warping
from labelwarp.tasks.fewshot.objective import EpisodicObjective
from labelwarp.tasks.interface import Context
from labelwarp.taxonomy import Taxonomy
from labelwarp.training.devices import compile_or_warn

_PROBE_ROWS = 256
_JOINT_ROWS = 100

log = logging.getLogger(__name__)


class Insertion(NamedTuple):
    delta_sweep: list[dict[str, float]]
    compiled: bool


def insert_warp(
    context: Context, split: Split, objective: EpisodicObjective, taxonomy: Taxonomy
) -> Insertion:
    settings = context.settings.warp
    # S has a column for each class in use and its ancestors; the rest of the graph serves only +T.
    in_use = taxonomy.restricted_to(taxonomy.match(context.images.classes))
    objective.anchor_rows = choose_anchors(context.images, split.train, settings, context.settings.split.seed)
    warping = objective.model.insert_warp(in_use, len(objective.anchor_rows), settings)
    objective.refresh_anchors()

    probe = probe_features(objective, split)
    sweep = _choose_delta(warping, objective, probe)
    if settings.joint_start:
        rows = split.train[np.linspace(0, len(split.train) - 1, _JOINT_ROWS, dtype=int)]
        warping.start_from_joint_solution(in_use, objective.embed(rows))
        sweep = _choose_delta(warping, objective, probe)  # another S wants another δ
    warping.fit_steps(probe)

    compiled = None
    if settings.compile and context.settings.finetune.steps:
        example = probe[torch.arange(objective.batch_size, device=probe.device) % len(probe)]
        compiled = compile_or_warn(
            warping.train(), example.requires_grad_(not context.settings.backbone.frozen)
        )
    objective.warp = warping if compiled is None else compiled
    return Insertion(sweep, compiled is not None)


def probe_features(objective: EpisodicObjective, split: Split) -> Tensor:
    """Features from across the validation classes, on which the solver's error is measured."""
    return objective.embed(
        split.validation[np.linspace(0, len(split.validation) - 1, _PROBE_ROWS, dtype=int)]
    )


@torch.no_grad()
def _choose_delta(warping: Warping, objective: EpisodicObjective, probe: Tensor) -> list[dict[str, float]]:
    """Unless δ is set, take the grid's best on the baseline's validation features. Returns the sweep."""
    if warping.settings.delta is not None:
        return []
    features = objective.embed(objective.validation.rows)
    sweep = []
    for delta in tqdm(warping.settings.delta_grid, desc="δ", unit="value", mininterval=2):
        warping.layer.delta = delta
        try:
            warping.fit_steps(probe)
        except LabelwarpError as error:
            log.warning("δ = %g is left out: %s", delta, error)
            continue
        accuracies = objective.validation.accuracies(warping.frozen()(features), objective.head)
        means = {f"{shots}shot": round(float(scores.mean()), 3) for shots, scores in accuracies.items()}
        sweep.append({"delta": delta, **means, "validation": round(statistics.fmean(means.values()), 3)})
    if not sweep:
        raise LabelwarpError("The solver converged for no δ of warp.delta_grid. Add larger values.")
    warping.layer.delta = max(sweep, key=lambda point: (point["validation"], point["delta"]))["delta"]
    log.info("Validation episodes chose δ = %g.", warping.layer.delta)
    return sweep
