"""A learning problem, as the stages see it. Only a task reads the whole of the settings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import nn

from labelwarp.model_file.graph import Model
from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.data.store import ImageStore
from labelwarp.research.data.stored_rows import StoredRows
from labelwarp.research.export.encoder import require_one_file, warn_of_a_runtime_without_cuda
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.results import Curve, RunEvaluation
from labelwarp.research.settings import Settings
from labelwarp.research.training.devices import seeded
from labelwarp.research.training.embedding import Embed, FeatureCache, embed
from labelwarp.research.training.loop import History, train
from labelwarp.research.training.model import backbone_moved
from labelwarp.research.training.objective import WarpableObjective
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy

EXAMPLES = 64
_ROWS_OF_A_CLASS = 4  # its mean, warped and not, its linear score, and its direction for familiarity
_PRETRAIN, _FINETUNE = 0, 1  # the second word of each phase's seed

Split = TypeVar("Split", bound=StoredRows)
Objective = TypeVar("Objective", bound=WarpableObjective)


@dataclass(frozen=True)
class Trained:
    weights: Weights
    history: History
    delta_sweep: Curve = field(default_factory=list)


class Deployable(NamedTuple):
    """The parts that the export needs, on the CPU and in evaluation mode."""

    backbone: nn.Module
    warp: nn.Module
    examples: np.ndarray  # training images, for the parity check
    classifier: Model  # all that follows the encoder


@dataclass(eq=False)
class Task(ABC, Generic[Split, Objective]):
    split_type: ClassVar[type[StoredRows]]

    settings: Settings
    images: ImageSet
    device: torch.device
    cache: Path  # for what is slow to compute and safe to delete

    @abstractmethod
    def split(self, taxonomy: Taxonomy) -> Split:
        """Split the images, and refuse settings that they cannot meet."""

    @abstractmethod
    def pretraining(self, split: Split) -> Objective:
        """The objective of a new network."""

    @abstractmethod
    def finetuning(self, split: Split, baseline: Weights) -> Objective:
        """The objective of the control."""

    @abstractmethod
    def evaluate(
        self,
        split: Split,
        control: Weights,
        model: Weights,
        taxonomy: Taxonomy,
        pretrained: Weights | None = None,
    ) -> RunEvaluation:
        """Score every arm. `pretrained` is the network before either fine-tune."""

    @abstractmethod
    def deployable(self, split: Split, model: Weights, taxonomy: Taxonomy) -> Deployable: ...

    def classifier_rows(self, split: Split, width: int) -> int:
        """How many rows, as wide as the features, the exported classifier holds at most."""
        return _ROWS_OF_A_CLASS * len(self.images.classes)

    def pretrain(self, split: Split, checkpoint: Path) -> Trained:
        seed, schedule = self.settings.seed, self.settings.pretrain
        with seeded(seed, self.device):
            objective = self.pretraining(split)
        backbone = objective.model.backbone
        require_one_file(backbone, self.classifier_rows(split, backbone.dim))
        warn_of_a_runtime_without_cuda(self.device)
        history = train(objective, schedule, seed=(seed, _PRETRAIN), checkpoint=checkpoint, title="pretrain")
        return Trained(objective.finish(), history)

    def finetune(
        self, split: Split, baseline: Weights, taxonomy: Taxonomy | None, checkpoint: Path
    ) -> Trained:
        """Continue the baseline with what is switched on, or without a taxonomy as the control."""
        seed, schedule = self.settings.seed, self.settings.finetune
        with seeded(seed, self.device):
            objective = self.finetuning(split, baseline)
            sweep = [] if taxonomy is None else self.add_methods(objective, taxonomy)
        title = f"fine-tune {''.join(objective.additions)}" if objective.additions else "control"
        history = train(objective, schedule, seed=(seed, _FINETUNE), checkpoint=checkpoint, title=title)
        weights = objective.finish()
        weights.description["backbone_moved"] = backbone_moved(baseline, weights)
        return Trained(weights, history, sweep)

    def add_methods(self, objective: Objective, taxonomy: Taxonomy) -> Curve:
        """Add what is switched on. Returns the sweep that chose δ."""
        warp = self.settings.warp
        if not warp.enabled:
            return []
        sweep = objective.add_warp(taxonomy, warp, self.settings.split.seed)
        if warp.compile and self.settings.finetune.steps:
            objective.compile_warp()
        return sweep

    @cached_property
    def store(self) -> ImageStore:
        return ImageStore(self.images, self.device)

    def embedder(self, split: Split, backbone: Backbone) -> Embed:
        if backbone.frozen:
            return FeatureCache(backbone, self.store, split.disjoint_groups(), self.cache / "features")
        return partial(embed, backbone, self.store)
