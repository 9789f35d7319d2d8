"""What the objectives of all tasks share: features, and a warp that follows its anchors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from labelwarp.research.data.store import ImageStore, to_device
from labelwarp.research.data.stored_rows import StoredRows
from labelwarp.research.results import Curve, Scores
from labelwarp.research.settings import WarpSettings
from labelwarp.research.training.devices import compile_or_warn
from labelwarp.research.training.embedding import Embed
from labelwarp.research.training.model import WarpableModel
from labelwarp.research.training.warp_setup import Anchors, Judge, choose_anchors, choose_delta
from labelwarp.research.training.weights import Weights
from labelwarp.rows import spread
from labelwarp.taxonomy import Taxonomy

_PROBE_ROWS = 256
_JOINT_ROWS = 100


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

    @property
    @abstractmethod
    def labelled(self) -> np.ndarray:
        """The rows of the training images whose labels may be read."""

    @property
    @abstractmethod
    def classes(self) -> Sequence[str]: ...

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
        in_use = taxonomy.restricted_to(taxonomy.match(self.classes))
        self.anchors = self._choose_anchors(settings, seed)
        self.warp = warping = self.model.insert_warp(in_use, len(self.anchors.rows), settings)
        self.additions.append("+W")
        self.refresh_anchors()

        probe = self.probe()
        sweep = choose_delta(warping, self._judge, probe)
        if settings.joint_start:
            warping.start_from_joint_solution(in_use, self.embed(spread(self.labelled, _JOINT_ROWS)))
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
        rows = choose_anchors(self.store.images, self.labelled, settings, seed)
        return Anchors(rows, self.store.images.labels[rows])
