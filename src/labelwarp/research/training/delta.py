"""Choosing δ on validation data, before the one fine-tune."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn
from tqdm import tqdm

from labelwarp.errors import LabelwarpError
from labelwarp.research.networks.warping import Warping
from labelwarp.research.results import Curve, Scores

log = logging.getLogger(__name__)

Judge = Callable[[nn.Module], Scores]
"""Scores a frozen warp on the baseline's validation features. The key `validation` decides."""


@torch.no_grad()
def choose_delta(warping: Warping, make_judge: Callable[[], Judge], probe: Tensor) -> Curve:
    """Unless δ is set, take the grid's best. Returns the sweep."""
    # The released layer starts as the identity, so features from before its fine-tune cannot choose δ.
    if warping.settings.delta is not None or warping.settings.scaling == "released":
        return []
    judge, sweep = make_judge(), []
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
