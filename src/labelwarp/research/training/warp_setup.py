"""Setting the warp up before its fine-tune: choosing the anchors, and δ on validation data."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError
from labelwarp.progress import progress_bar
from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.networks.warping import Warping
from labelwarp.research.results import Curve, Scores
from labelwarp.research.settings import WarpSettings
from labelwarp.rows import rows_by_class

MOST_ANCHORS = 2000
# Enough to place a class's centre, however large the class.
_MOST_CANDIDATES = 1000

log = logging.getLogger(__name__)


class Anchors(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray


def choose_anchors(images: ImageSet, train: np.ndarray, settings: WarpSettings, seed: int) -> np.ndarray:
    """Rows of the anchors: for each class those nearest its centre in image space, as in the paper.

    Within-class anchors have to show how a class varies, so they are drawn at random.
    """
    rng = np.random.default_rng(seed)
    count = settings.anchors_per_class
    classes = list(rows_by_class(images.labels, rng.permutation(train)).values())
    kept = np.sort(rng.permutation(len(classes))[: max(1, MOST_ANCHORS // count)])
    if settings.anchors == "within_class":
        return np.concatenate([classes[index][:count] for index in kept])
    candidates = [classes[index][:_MOST_CANDIDATES] for index in kept]
    return np.concatenate([rows[nearest_to_centre(images.images[rows], count)] for rows in candidates])


def nearest_to_centre(images: np.ndarray, count: int) -> np.ndarray:
    pixels = images.reshape(len(images), -1).astype(np.float32)
    pixels -= pixels.mean(axis=0)
    return np.argsort(np.einsum("np,np->n", pixels, pixels), kind="stable")[:count]


Judge = Callable[[nn.Module], Scores]
"""Scores a frozen warp on the baseline's validation features. The key `validation` decides."""


@torch.no_grad()
def choose_delta(warping: Warping, make_judge: Callable[[], Judge], probe: Tensor) -> Curve:
    """Unless δ is set, take the grid's best. Returns the sweep."""
    # The released layer starts as the identity, so features from before its fine-tune cannot choose δ.
    if warping.settings.delta is not None or warping.settings.scaling == "released":
        return []
    judge, sweep = make_judge(), []
    for delta in progress_bar("Choosing the warp's δ", warping.settings.delta_grid, unit="values"):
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
