"""What the objectives of all tasks share: features, a warp that follows its anchors, and both phases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from labelwarp.research.data.anchors import choose_anchors
from labelwarp.research.data.store import ImageStore, to_device
from labelwarp.research.data.stored_rows import StoredRows
from labelwarp.research.tasks.delta import Judge, choose_delta
from labelwarp.research.tasks.embedding import embedder
from labelwarp.research.tasks.interface import Context
from labelwarp.research.tasks.model import WarpableModel
from labelwarp.research.training.devices import compile_or_warn
from labelwarp.research.training.loop import History, train
from labelwarp.rows import spread
from labelwarp.taxonomy import Taxonomy

_PRETRAIN, _FINETUNE = 0, 1  # the second word of each phase's seed
_PROBE_ROWS = 256
_JOINT_ROWS = 100


class Anchors(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray


class WarpableObjective(ABC):
    """`labelled` holds the rows of the training images whose labels may be read, among `classes`."""

    def __init__(
        self,
        context: Context,
        split: StoredRows,
        model: WarpableModel,
        labelled: np.ndarray,
        classes: Sequence[str],
    ) -> None:
        self._store = ImageStore(context.images.images, context.device)
        self.model = model
        self.embed = embedder(context, split, model.backbone, self._store)
        self.warp: Callable[[Tensor], Tensor] = nn.Identity()
        self.anchors: Anchors | None = None
        self.compiled = False
        self._context, self._settings = context, context.settings
        self._labelled, self._validation_rows = labelled, split.validation
        self._classes = classes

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
        if not self._settings.backbone.frozen and step % self._settings.warp.refresh_every == 0:
            self.refresh_anchors()
        return self._batch_loss(step, rng)

    def validate(self) -> float:
        if not self._settings.backbone.frozen:
            self.refresh_anchors()
        return self._accuracy()

    def pretrain(self, checkpoint: Path) -> History:
        schedule, seed = self._settings.pretrain, (self._settings.seed, _PRETRAIN)
        return train(self, schedule, seed=seed, checkpoint=checkpoint, title="pretrain")

    def finetune(self, checkpoint: Path, additions: list[str]) -> History:
        schedule, seed = self._settings.finetune, (self._settings.seed, _FINETUNE)
        title = f"fine-tune {''.join(additions)}" if additions else "control"
        history = train(self, schedule, seed=seed, checkpoint=checkpoint, title=title)
        if self.model.warping is not None:  # S has moved, and with it the solver's conditioning
            self.model.warping.fit_steps(self.probe())
        return history

    def add_warp(self, taxonomy: Taxonomy) -> list[dict[str, float]]:
        """Insert the warp, and settle its δ, its solver's steps and its compilation. Returns δ's sweep."""
        settings = self._settings
        # S has a column for each class in use and its ancestors; the rest of the graph serves only +T.
        in_use = taxonomy.restricted_to(taxonomy.match(self._classes))
        self.anchors = self._choose_anchors()
        self.warp = warping = self.model.insert_warp(in_use, len(self.anchors.rows), settings.warp)
        self.refresh_anchors()

        probe = self.probe()
        sweep = choose_delta(warping, self._judge, probe)
        if settings.warp.joint_start:
            warping.start_from_joint_solution(in_use, self.embed(spread(self._labelled, _JOINT_ROWS)))
            sweep = choose_delta(warping, self._judge, probe)  # another S wants another δ
        warping.fit_steps(probe)

        if settings.warp.compile and settings.finetune.steps:
            example = probe[torch.arange(self.batch_size, device=probe.device) % len(probe)]
            compiled = compile_or_warn(warping.train(), example.requires_grad_(not settings.backbone.frozen))
            if compiled is not None:
                self.warp, self.compiled = compiled, True
        return sweep

    def refresh_anchors(self) -> None:
        if self.model.warping is not None and self.anchors is not None:
            labels = to_device(self.anchors.labels, self._context.device)
            self.model.warping.set_anchors(self.embed(self.anchors.rows), labels)

    def probe(self) -> Tensor:
        """Features from across the validation images, on which the solver's error is measured."""
        return self.embed(spread(self._validation_rows, _PROBE_ROWS))

    def _choose_anchors(self) -> Anchors:
        images, settings = self._context.images, self._settings
        rows = choose_anchors(images, self._labelled, settings.warp, settings.split.seed)
        return Anchors(rows, images.labels[rows])
