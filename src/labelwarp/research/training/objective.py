"""What the objectives of all tasks share: features, and a warp with its anchors and its δ."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError
from labelwarp.progress import progress_bar
from labelwarp.research.data.image_set import ImageSet, StoredRows
from labelwarp.research.data.store import ImageStore, to_device
from labelwarp.research.networks.warping import Warping
from labelwarp.research.results import Curve, Scores
from labelwarp.research.settings import WarpSettings
from labelwarp.research.training.devices import compile_or_warn
from labelwarp.research.training.embedding import Embed
from labelwarp.research.training.model import WarpableModel
from labelwarp.research.training.weights import Weights
from labelwarp.rows import rows_by_class, spread
from labelwarp.taxonomy import Taxonomy

MOST_ANCHORS = 2000
# Enough to place a class's centre, however large the class.
_MOST_CANDIDATES = 1000
_PROBE_ROWS = 256
_JOINT_ROWS = 100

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


@dataclass(eq=False, kw_only=True)
class WarpableObjective(ABC):
    model: WarpableModel
    split: StoredRows
    store: ImageStore
    embed: Embed
    warp: Callable[[Tensor], Tensor] = field(init=False, default_factory=nn.Identity)
    anchors: Anchors | None = field(init=False, default=None)
    compiled: bool = field(init=False, default=False)
    additions: list[str] = field(init=False, default_factory=list)  # `+W`, `+Q`

    @property
    @abstractmethod
    def batch_size(self) -> int:
        """The rows that the warp takes at once, for which it is compiled."""

    @abstractmethod
    def _batch_loss(self, step: int, rng: np.random.Generator) -> Tensor: ...

    @abstractmethod
    def _accuracy(self) -> float: ...

    @abstractmethod
    def _judge(self) -> Judge: ...

    def loss(self, step: int, rng: np.random.Generator) -> Tensor:
        warping = self.model.warping
        if warping and not self.model.backbone.frozen and step % warping.settings.refresh_every == 0:
            self.refresh_anchors()
        return self._batch_loss(step, rng)

    def validate(self) -> Scores:
        if not self.model.backbone.frozen:
            self.refresh_anchors()
        scores = {"validation": round(self._accuracy(), 3)}
        if self.model.warping is not None:
            scores["feature_change"] = self.model.warping.feature_change(self.probe())
        return scores

    def finish(self) -> Weights:
        """The model as it is stored after training."""
        if self.model.warping is not None:  # S has moved, and with it the solver's conditioning
            self.model.warping.fit_steps(self.probe())
        return self.model.to_weights(additions=self.additions, compiled=self.compiled)

    def add_warp(self, taxonomy: Taxonomy, settings: WarpSettings, seed: int) -> Curve:
        """Insert the warp, and settle its δ and its solver's steps. Returns δ's sweep."""
        # S has a column for each class in use and its ancestors; the rest of the graph serves only +T.
        in_use = taxonomy.restricted_to(taxonomy.match(self.split.names(self.store.images)))
        self.anchors = self._choose_anchors(settings, seed)
        self.warp = warping = self.model.insert_warp(in_use, len(self.anchors.rows), settings)
        self.additions.append("+W")
        self.refresh_anchors()

        probe = self.probe()
        sweep = choose_delta(warping, self._judge, probe)
        if settings.joint_start:
            warping.start_from_joint_solution(
                in_use, self.embed(spread(self.split.training_rows, _JOINT_ROWS))
            )
            sweep = choose_delta(warping, self._judge, probe)  # another S wants another δ
        warping.fit_steps(probe)
        return sweep

    def compile_warp(self) -> None:
        assert self.model.warping is not None
        probe = self.probe()
        example = probe[torch.arange(self.batch_size, device=probe.device) % len(probe)]
        example.requires_grad_(not self.model.backbone.frozen)
        if (compiled := compile_or_warn(self.model.warping.train(), example)) is not None:
            self.warp, self.compiled = compiled, True

    def refresh_anchors(self) -> None:
        if self.model.warping is not None and self.anchors is not None:
            labels = to_device(self.anchors.labels, self.store.device)
            self.model.warping.set_anchors(self.embed(self.anchors.rows), labels)

    def probe(self) -> Tensor:
        """Features from across the validation images, on which the solver's error is measured."""
        return self.embed(spread(self.split.validation, _PROBE_ROWS))

    def _choose_anchors(self, settings: WarpSettings, seed: int) -> Anchors:
        rows = choose_anchors(self.store.images, self.split.training_rows, settings, seed)
        return Anchors(rows, self.store.images.labels[rows])
