"""Pretraining without episodes: one cosine classifier over all training classes (Chen et al. 2019)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.data.store import to_device
from labelwarp.research.fewshot.objective import EpisodicObjective
from labelwarp.research.training.weights import Weights

_SCALE = 12.0
_INITIAL_LENGTH = 0.6  # short, so that SGD turns a direction quickly


class CosineObjective(EpisodicObjective):
    """A step takes as many images as its episodes would. The head only validates."""

    def __post_init__(self) -> None:
        super().__post_init__()
        directions = functional.normalize(torch.randn(self._sampler.class_count, self.model.backbone.dim))
        self._directions = nn.Parameter(_INITIAL_LENGTH * directions.to(self.store.device))
        self.model.register_parameter("class_directions", self._directions)

    def finish(self) -> Weights:
        del self.model.class_directions  # nothing after pretraining reads it
        return super().finish()

    def _batch_loss(self, step: int, rng: np.random.Generator) -> Tensor:
        classes, positions = self._sampler.sample_images(self.batch_size, rng)
        features = self._features(self.labelled[positions], [len(positions)], rng)
        cosines = functional.normalize(features) @ functional.normalize(self._directions).T
        return functional.cross_entropy(_SCALE * cosines, to_device(classes, cosines.device))
