"""Pretraining without episodes: one cosine classifier over all training classes (Chen et al. 2019)."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.data.splits import FewShotSplit
from labelwarp.research.data.store import to_device
from labelwarp.research.tasks.fewshot.model import FewShotModel
from labelwarp.research.tasks.fewshot.objective import EpisodicObjective
from labelwarp.research.tasks.interface import Context
from labelwarp.research.training.loop import History

_SCALE = 12.0
_INITIAL_LENGTH = 0.6  # short, so that SGD turns a direction quickly


class CosineObjective(EpisodicObjective):
    """A step takes as many images as its episodes would. Validation is by ProtoNet episodes."""

    def __init__(self, context: Context, split: FewShotSplit, model: FewShotModel) -> None:
        super().__init__(context, split, model, "proto")
        directions = functional.normalize(torch.randn(self._sampler.class_count, model.backbone.dim))
        self._directions = nn.Parameter(_INITIAL_LENGTH * directions.to(context.device))
        model.register_parameter("class_directions", self._directions)

    def pretrain(self, checkpoint: Path) -> History:
        history = super().pretrain(checkpoint)
        del self.model.class_directions  # nothing after pretraining reads it
        return history

    def _batch_loss(self, step: int, rng: np.random.Generator) -> Tensor:
        classes, positions = self._sampler.sample_images(self.batch_size, rng)
        features = self._features(self._labelled[positions], [len(positions)], rng)
        cosines = functional.normalize(features) @ functional.normalize(self._directions).T
        return functional.cross_entropy(_SCALE * cosines, to_device(classes, cosines.device))


def pretraining_objective(context: Context, split: FewShotSplit, model: FewShotModel) -> EpisodicObjective:
    head = context.settings.head.pretrain_with
    return (
        CosineObjective(context, split, model)
        if head == "cosine"
        else EpisodicObjective(context, split, model, head)
    )
