"""One training step's images, and the network's views of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labelwarp.research.data.augment import augment, distort
from labelwarp.research.data.store import ImageStore, to_device
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.partly_labelled.split import LabelSplit
from labelwarp.research.settings import AugmentSettings, DistortSettings, LearnerSettings
from labelwarp.research.training.embedding import Embed


@dataclass(frozen=True)
class InputSource:
    """What is augmented: pixels, or the cached features of a frozen backbone, which sees each image once."""

    model: PartlyLabelledModel
    store: ImageStore
    embed: Embed
    augmentation: AugmentSettings
    distortion: DistortSettings

    def load(self, rows: np.ndarray) -> Tensor:
        return self.embed(rows) if self.model.backbone.frozen else self.store[rows]

    def weak(self, inputs: Tensor, rng: np.random.Generator) -> Tensor:
        return inputs if self.model.backbone.frozen else augment(inputs, self.augmentation, rng)

    def strong(self, inputs: Tensor, rng: np.random.Generator) -> Tensor:
        if not self.model.backbone.frozen:
            return distort(self.weak(inputs, rng), self.distortion, rng)
        kept = rng.random(inputs.shape, np.float32) >= self.distortion.feature_dropout
        # Normalised again: the warp would shorten a longer row, and the control would not.
        return functional.layer_norm(inputs * to_device(kept, inputs.device), inputs.shape[1:])

    def features(self, inputs: Tensor) -> Tensor:
        return inputs if self.model.backbone.frozen else self.model.run(self.model.backbone, inputs)


class Outputs(NamedTuple):
    inputs: Tensor  # augmented
    features: Tensor  # (n, dim), before the warp
    logits: Tensor  # (n, classes)


@dataclass
class Batch:
    """One step's images. The network runs on a view of them when a loss first asks for it.

    Labelled images, unlabelled images and the losses each have their own generator, so that arms with
    different losses still train on the same images.
    """

    model: PartlyLabelledModel
    warp: Callable[[Tensor], Tensor]
    adjust_guesses: Callable[[Tensor], Tensor]
    source: InputSource
    split: LabelSplit
    known_labels: np.ndarray  # of `split.labelled`
    learner: LearnerSettings
    step: int
    maturity: float  # how far the ramp of the losses' weights has come; from one on, they are full
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._labelled_rng, self._unlabelled_rng, self._coarse_rng = self.rng.spawn(3)
        learner = self.learner
        self._labelled = _draw(len(self.split.labelled), learner.labelled_batch, self._labelled_rng)
        chosen = _draw(len(self.split.unlabelled_pool), learner.unlabelled_batch, self._unlabelled_rng)
        self.unlabelled_rows = self.split.unlabelled_pool[chosen]

    def tensor(self, array: np.ndarray) -> Tensor:
        single = array.astype(np.float32) if array.dtype == np.float64 else array
        return to_device(single, self.model.classifier.weight.device)

    def view(self, inputs: Tensor) -> Outputs:
        features = self.source.features(inputs)
        return Outputs(inputs, features, self.model.classifier(self.warp(features)))

    @cached_property
    def labels(self) -> Tensor:
        return self.tensor(self.known_labels[self._labelled])

    @cached_property
    def labelled(self) -> Outputs:
        return self._labelled_view(self.split.labelled[self._labelled], self._labelled_rng)

    @cached_property
    def clean(self) -> Tensor:
        """The unlabelled images as they are stored."""
        return self.source.load(self.unlabelled_rows)

    @cached_property
    def unlabelled(self) -> Outputs:
        return self.view(self._weak)

    @torch.no_grad()
    def guesses(self) -> Tensor:
        """The unlabelled images' probabilities (n, classes)."""
        features = self.source.features(self._weak)
        # Not the compiled warp, which would need a second graph for running without gradients.
        warped = features if self.model.warping is None else self.model.warping(features)
        return self.adjust_guesses(self.model.classifier(warped).softmax(dim=1))

    def coarse(self) -> tuple[Outputs, Tensor]:
        """Images with a coarse label, and the classes (n, classes) that each one allows."""
        chosen = _draw(len(self.split.coarse), self.learner.labelled_batch, self._coarse_rng)
        allowed = self.split.coarse_groups[self.split.coarse_labels[chosen]]
        return self._labelled_view(self.split.coarse[chosen], self._coarse_rng), self.tensor(allowed)

    @cached_property
    def _weak(self) -> Tensor:
        return self.source.weak(self.clean, self._unlabelled_rng)

    def _labelled_view(self, rows: np.ndarray, rng: np.random.Generator) -> Outputs:
        change = self.source.strong if self.learner.distort_labelled else self.source.weak
        return self.view(change(self.source.load(rows), rng))


def _draw(population: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(population, count, replace=count > population)


Loss = Callable[[Batch], Tensor]
