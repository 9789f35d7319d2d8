"""Scoring every arm of a run on the same episodes or images.

Intervals are of 95%. They cover the choice of those episodes or images, and not the training seed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from scipy import stats
from torch import Tensor, nn

from labelwarp.progress import progress_bar
from labelwarp.research.data.image_set import StoredRows
from labelwarp.research.data.store import ImageStore
from labelwarp.research.evaluation.diagnostics import warp_effect
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.results import (
    METRICS_VERSION,
    ArmMetrics,
    Comparison,
    Differences,
    Exhibits,
    PairedDifference,
    RunEvaluation,
    RunProtocol,
    SharedProtocol,
)
from labelwarp.research.settings import Settings
from labelwarp.research.training.embedding import Embed
from labelwarp.research.training.model import WarpableModel
from labelwarp.taxonomy import Taxonomy

_NORMAL_QUANTILE = 1.96

Features = dict[str, Tensor]
"""The features of each set of rows that scoring reads. Every task has `validation` and `scored`."""
Model = TypeVar("Model", bound=WarpableModel)
Split = TypeVar("Split", bound=StoredRows)


@dataclass(frozen=True)
class Network(Generic[Model]):
    """A trained model, with the warp through which an arm reads its backbone's features."""

    model: Model
    unwarped: Features
    warp: nn.Module

    @cached_property
    def features(self) -> Features:
        return {part: self.warp(features) for part, features in self.unwarped.items()}


@dataclass
class Arm:
    metrics: ArmMetrics
    samples: dict[str, np.ndarray]  # a score for each episode or image, for paired differences


ScoredArm = TypeVar("ScoredArm", bound=Arm)


@dataclass(eq=False)
class Scorer(ABC, Generic[Model, Split, ScoredArm]):
    """Compares a run's networks. A task says how one is scored, and what else it records.

    Throughout, `tuned` names the arm that was fine-tuned. With nothing switched on, that is the baseline.
    """

    settings: Settings
    store: ImageStore
    embedder: Callable[[Backbone], Embed]
    split: Split
    taxonomy: Taxonomy

    @abstractmethod
    def features(self, backbone: Backbone) -> Features: ...

    @abstractmethod
    def score(self, network: Network[Model]) -> ScoredArm: ...

    def further_arms(self, networks: dict[str, Network[Model]]) -> dict[str, Callable[[], ScoredArm]]:
        """The arms that score one of the networks in another way."""
        return {}

    def further_metrics(self, arms: dict[str, ScoredArm]) -> dict[str, Any]:
        return {}

    @abstractmethod
    def differences(self, arms: dict[str, ScoredArm], tuned: str) -> Differences:
        """Pair the arms whose difference answers a question."""

    @abstractmethod
    def protocol(self, tuned: ScoredArm, facts: dict[str, Any]) -> RunProtocol: ...

    @abstractmethod
    def exhibits(
        self, arms: dict[str, ScoredArm], networks: dict[str, Network[Model]], tuned: str
    ) -> Exhibits: ...

    def network(self, model: Model) -> Network[Model]:
        return Network(model, self.features(model.backbone), model.frozen_warp())

    @torch.no_grad()
    def compare(self, models: dict[str, Model], tuned: str, facts: dict[str, Any]) -> RunEvaluation:
        """Score `models`, by arm. `facts` are what the fine-tune stored with its weights."""
        networks = {name: self.network(model) for name, model in models.items()}
        warping = models[tuned].warping
        if warping is not None and self.settings.evaluate.whitening_control and not warping.layer.symmetric:
            networks["whitening"] = replace(networks[tuned], warp=warping.frozen(whitening=True))
        plans = {name: partial(self.score, network) for name, network in networks.items()}
        scoring = progress_bar("Scoring", (plans | self.further_arms(networks)).items(), unit="arms")
        arms = {name: score() for name, score in scoring}

        metrics = {"format_version": METRICS_VERSION, **arms[tuned].metrics, **self.further_metrics(arms)}
        if warping is not None:  # after `metrics`, whose keys do not depend on the warp
            features, classes = networks[tuned].unwarped["scored"], self.split.names(self.store.images)
            arms[tuned].metrics["warp"] = warp_effect(warping, features, self.taxonomy, classes)
        comparison = Comparison(
            arms={name: arm.metrics for name, arm in arms.items()},
            differences=self.differences(arms, tuned),
            protocol=self.protocol(arms[tuned], facts),
        )
        exhibits = self.exhibits(arms, networks, tuned)
        return RunEvaluation(metrics | {"compiled": facts["compiled"]}, comparison, exhibits)

    def shared_protocol(self, facts: dict[str, Any]) -> SharedProtocol:
        warp = facts.get("warp", {})
        return {
            "taxonomy": {"nodes": len(self.taxonomy.nodes), "implications": len(self.taxonomy.implications)},
            "delta": warp.get("delta"),
            "solver_steps": warp.get("steps"),
            "compiled": facts["compiled"],
            "bfloat16": facts.get("bfloat16", False),
            "backbone_moved": facts.get("backbone_moved", 0.0),
        }


def half_width(samples: np.ndarray) -> float:
    return round(float(_NORMAL_QUANTILE * stats.sem(samples)), 2)


def accuracy_metrics(samples: Mapping[str, np.ndarray]) -> ArmMetrics:
    return {
        "accuracy": {name: round(float(scores.mean()), 2) for name, scores in samples.items()},
        "interval": {name: half_width(scores) for name, scores in samples.items()},
    }


def paired_difference(samples: np.ndarray, reference: np.ndarray) -> PairedDifference:
    """Return the mean difference of two scores of the same episodes, whose own difficulty cancels."""
    gains = samples - reference
    return {"mean": round(float(gains.mean()), 2), "interval": half_width(gains)}


def paired_differences(
    samples: Mapping[str, Mapping[str, np.ndarray]], pairs: Iterable[tuple[str, str]]
) -> Differences:
    """For each pair of arms that `samples` has, the difference in every score that both have."""
    return {
        f"{arm} - {reference}": {
            key: paired_difference(values, samples[reference][key])
            for key, values in samples[arm].items()
            if key in samples[reference]
        }
        for arm, reference in pairs
        if arm in samples and reference in samples
    }
