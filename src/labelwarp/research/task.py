"""A learning problem, as the stages see it. Only a task and its scorer read all of the settings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import nn

from labelwarp.model_file.graph import Model
from labelwarp.research.data.image_set import ImageSet, StoredRows
from labelwarp.research.data.store import ImageStore
from labelwarp.research.evaluation.scorer import Scorer
from labelwarp.research.export.encoder import require_one_file, warn_of_a_runtime_without_cuda
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.results import Curve, RunEvaluation
from labelwarp.research.settings import Settings
from labelwarp.research.training.devices import seeded
from labelwarp.research.training.embedding import Embed, FeatureCache, embed
from labelwarp.research.training.loop import History, train
from labelwarp.research.training.model import WarpableModel, backbone_moved
from labelwarp.research.training.objective import WarpableObjective
from labelwarp.research.training.weights import Weights
from labelwarp.rows import spread
from labelwarp.taxonomy import Taxonomy

_EXAMPLES = 64
_ROWS_OF_A_CLASS = 4  # its mean, warped and not, its linear score, and its direction for familiarity
_PRETRAIN, _FINETUNE = 0, 1  # the second word of each phase's seed

Split = TypeVar("Split", bound=StoredRows)
Network = TypeVar("Network", bound=WarpableModel)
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
class Task(ABC, Generic[Split, Network, Objective]):
    split_type: ClassVar[type[StoredRows]]
    model_type: ClassVar[type[Any]]  # the `Network`
    scorer_type: ClassVar[type[Scorer[Any, Any, Any]]]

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
    def classifier(self, split: Split, model: Network, embed: Embed, taxonomy: Taxonomy) -> Model:
        """The classifier to export. `embed` gives the model's features, after its warp."""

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

    def evaluate(
        self,
        split: Split,
        control: Weights,
        model: Weights,
        taxonomy: Taxonomy,
        pretrained: Weights | None = None,
    ) -> RunEvaluation:
        """Score every arm. `pretrained` is the network before either fine-tune."""
        facts = model.description
        # Release 0.1.0 stored no additions for few-shot learning.
        tuned = "".join(facts.get("additions", ["+W"] if "warp" in facts else [])) or "baseline"
        stored = {"baseline": control, "pretrained": pretrained}
        stored.setdefault(tuned, model)
        models = {
            arm: self.model_type.from_weights(each, self.device) for arm, each in stored.items() if each
        }
        return self.scorer(split, taxonomy).compare(models, tuned, facts)

    def scorer(self, split: Split, taxonomy: Taxonomy) -> Scorer[Network, Split, Any]:
        return self.scorer_type(self.settings, self.store, partial(self.embedder, split), split, taxonomy)

    @torch.no_grad()
    def deployable(self, split: Split, model: Weights, taxonomy: Taxonomy) -> Deployable:
        network = self.model_type.from_weights(model, self.device)
        embed, warp = self.embedder(split, network.backbone), network.frozen_warp()
        classifier = self.classifier(split, network, lambda rows: warp(embed(rows)), taxonomy)
        examples = self.images.images[spread(split.training_rows, _EXAMPLES)]
        return Deployable(network.backbone.cpu(), warp.cpu(), examples, classifier)

    @cached_property
    def store(self) -> ImageStore:
        return ImageStore(self.images, self.device)

    def embedder(self, split: Split, backbone: Backbone) -> Embed:
        if backbone.frozen:
            return FeatureCache(backbone, self.store, split.disjoint_groups(), self.cache / "features")
        return partial(embed, backbone, self.store)
