"""Scoring every arm on shared episodes, with the paired difference of each pair that answers a question."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from labelwarp.model_file.graph import Model
from labelwarp.progress import progress_bar
from labelwarp.research.data.store import ImageStore
from labelwarp.research.evaluation import exhibits
from labelwarp.research.evaluation.diagnostics import shared_protocol, warp_effect
from labelwarp.research.evaluation.intervals import half_width, paired_differences
from labelwarp.research.evaluation.nearest_mean import Labelled
from labelwarp.research.fewshot import all_way
from labelwarp.research.fewshot.accuracy import (
    EpisodePrior,
    EpisodeSet,
    episode_accuracies,
    zero_shot_accuracies,
)
from labelwarp.research.fewshot.heads import EpisodeHead
from labelwarp.research.fewshot.objective import FewShotModel
from labelwarp.research.fewshot.split import FewShotSplit
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.results import (
    METRICS_VERSION,
    ArmMetrics,
    Comparison,
    Differences,
    Exhibits,
    RunEvaluation,
    RunProtocol,
)
from labelwarp.research.settings import EpisodePriorSettings, EvaluateSettings
from labelwarp.research.training.embedding import Embed
from labelwarp.research.training.weights import Weights
from labelwarp.rows import rows_by_class
from labelwarp.taxonomy import Taxonomy, TaxonomyPrior
from labelwarp.taxonomy.fitted_prior import fitted_posterior

# Held-out images × classes. Beyond this, the all-way metrics use evenly spaced images.
_MOST_SCORES = 50_000_000
# Besides each arm against the baseline.
_FURTHER_PAIRS = [
    ("+W+T", "+T"),
    ("+W+T", "+W"),
    ("+W", "pretrained"),
    ("+W", "whitening"),
    ("+T", "shuffled"),
]


class PartFeatures(NamedTuple):
    """The features of each set of rows that scoring reads."""

    validation: Tensor
    scored: Tensor
    gallery: Tensor
    held_out: Tensor

    def through(self, warp: nn.Module) -> "PartFeatures":
        return PartFeatures(*map(warp, self))


@dataclass(frozen=True)
class EpisodeArm:
    metrics: ArmMetrics
    samples: dict[str, np.ndarray]  # an accuracy for each episode or image, for paired differences
    classifier: Model | None = None
    nearest_mean: dict[str, np.ndarray] | None = None  # the all-way samples of plain nearest class mean


@dataclass(eq=False, kw_only=True)
class EpisodeScorer:
    """Scores one arm at a time, on episodes that all arms share."""

    store: ImageStore
    embedder: Callable[[Backbone], Embed]
    split: FewShotSplit
    taxonomy: Taxonomy
    head: EpisodeHead
    prior: EpisodePriorSettings
    validation: EpisodeSet
    scored: EpisodeSet
    seed: int
    texts: np.ndarray | None = None  # (classes, t): the features of their names

    def __post_init__(self) -> None:
        self.images = self.store.images
        self.nodes = self.taxonomy.match(self.images.classes)
        self.classes = np.unique(self.images.labels[self.split.gallery])  # the labels that compete
        # Scoring validation classes is for settling a recipe, so it leaves the held-out images unseen too.
        held_out = self.split.held_out[: None if self.scored.part == "test" else 0]
        self.held_out = held_out[:: 1 + len(held_out) * len(self.nodes) // _MOST_SCORES]
        self._rare = np.isin(self.images.labels[self.held_out], self.split.rare_classes)

    def features(self, backbone: Backbone) -> PartFeatures:
        groups = [self.validation.rows, self.scored.rows, self.split.gallery, self.held_out]
        rows, positions = np.unique(np.concatenate(groups), return_inverse=True)
        return PartFeatures(*self.embedder(backbone)(rows)[positions].split([len(group) for group in groups]))

    def with_shuffled_texts(self) -> Self:
        texts = None if self.texts is None else np.random.default_rng(self.seed).permutation(self.texts)
        return replace(self, texts=texts)

    def score(self, features: PartFeatures, prior_from: Taxonomy | None = None) -> EpisodeArm:
        """Score these features. With `prior_from`, add the prior of that taxonomy (+T)."""
        strengths = {}
        if prior_from is None:
            accuracies = self.scored.accuracies(features.scored, self.head)
        else:
            prior = self._class_prior(features.gallery, prior_from)
            strengths = {
                shots: self._strength(features.validation, prior, shots) for shots in self.scored.shots
            }
            accuracies = {
                shots: episode_accuracies(features.scored, episodes, self.head, prior, strengths[shots])
                for shots, episodes in self.scored.episodes.items()
            }
            accuracies[0] = zero_shot_accuracies(
                features.scored, self.scored.episodes[self.scored.shots[0]], prior
            )

        samples = {f"{shots}shot": scores for shots, scores in sorted(accuracies.items())}
        means = {name: round(float(scores.mean()), 2) for name, scores in samples.items()}
        intervals = {name: half_width(scores) for name, scores in samples.items()}
        arm = EpisodeArm({"accuracy": means, "interval": intervals}, samples)
        if strengths:
            arm.metrics["strength"] = {f"{shots}shot": strength for shots, strength in strengths.items()}
        return self._with_all_way(arm, features, prior_from) if len(self.held_out) else arm

    def _class_prior(self, gallery: Tensor, taxonomy: Taxonomy) -> EpisodePrior:
        features = gallery.cpu().numpy()
        trained = np.flatnonzero(np.isin(self.split.gallery, self.split.train))
        classes = rows_by_class(self.images.labels[self.split.gallery], trained)
        means = {self.nodes[label]: features[rows].mean(axis=0) for label, rows in classes.items()}
        # Both leave a class's own mean out: in episodes of trained classes it would turn one shot into many.
        if self.prior.edges == "fitted":
            mean, variance = fitted_posterior(taxonomy, means, self.nodes, self.texts)
        else:
            prior = TaxonomyPrior(taxonomy, means, smoothing=self.prior.smoothing)
            mean, variance = prior.posterior_from_relatives(self.nodes)
        return EpisodePrior(torch.as_tensor(mean).to(gallery), variance)

    def _strength(self, validation: Tensor, prior: EpisodePrior, shots: int) -> float:
        """Choose the prior's strength on the validation episodes whose number of shots is nearest."""
        if self.prior.strength is not None:
            return self.prior.strength
        episodes = self.validation.episodes[min(self.validation.shots, key=lambda known: abs(known - shots))]
        return max(
            sorted(self.prior.strength_grid),
            key=lambda strength: episode_accuracies(validation, episodes, self.head, prior, strength).mean(),
        )

    def _with_all_way(
        self, arm: EpisodeArm, features: PartFeatures, prior_from: Taxonomy | None
    ) -> EpisodeArm:
        # By their nodes: a path such as Fruit/Apple matches nothing in the shuffled taxonomy.
        labels, classes = self.images.labels, self.nodes
        gallery = Labelled(features.gallery.cpu().numpy(), labels[self.split.gallery])
        held_out = Labelled(features.held_out.cpu().numpy(), labels[self.held_out])
        classifier = all_way.fit_classifier(gallery, classes, prior_from, self.seed)
        found, right, plainly_right = all_way.all_way_metrics(
            classifier, gallery, held_out, self._rare, self.taxonomy
        )

        metrics: ArmMetrics = {**arm.metrics, "all_way": found}
        if prior_from is None:  # the probe reads features alone, so +T cannot change it
            metrics["violations"] = all_way.probe_violations(
                gallery, held_out.features, classes, self.taxonomy
            )
        groups = all_way.size_groups(self._rare)
        tuned, plain = (
            {f"all_way.{name}": answers[mask] for name, mask in groups.items()}
            for answers in (right, plainly_right)
        )
        return EpisodeArm(metrics, arm.samples | tuned, classifier, plain)


@torch.no_grad()
def compare_arms(
    scorer: EpisodeScorer,
    control: Weights,
    tuned: Weights,
    pretrained: Weights | None,
    settings: EvaluateSettings,
) -> RunEvaluation:
    taxonomy, device = scorer.taxonomy, scorer.store.device
    plain = scorer.features(FewShotModel.from_weights(control, device).backbone)
    plans = {"baseline": partial(scorer.score, plain), "+T": partial(scorer.score, plain, taxonomy)}
    if pretrained is not None:
        before = FewShotModel.from_weights(pretrained, device).backbone
        plans["pretrained"] = partial(scorer.score, scorer.features(before))
    model, exported = FewShotModel.from_weights(tuned, device), plain
    if model.warping is not None:
        unwarped = scorer.features(model.backbone)
        exported = unwarped.through(model.warping.frozen())
        plans |= {"+W": partial(scorer.score, exported), "+W+T": partial(scorer.score, exported, taxonomy)}
        if settings.whitening_control and not model.warping.layer.symmetric:
            plans["whitening"] = partial(scorer.score, unwarped.through(model.warping.frozen(whitening=True)))
    if settings.shuffled_control:
        shuffled = taxonomy.shuffled([scorer.nodes[label] for label in scorer.classes], scorer.seed)
        plans["shuffled"] = partial(scorer.with_shuffled_texts().score, plain, shuffled)
    arms = {name: score() for name, score in progress_bar("Scoring", plans.items(), unit="arms")}

    without_prior, with_prior = ("+W", "+W+T") if "+W" in arms else ("baseline", "+T")
    metrics = {
        "format_version": METRICS_VERSION,
        **arms[without_prior].metrics,
        "with_prior": arms[with_prior].metrics,
        "compiled": tuned.description["compiled"],
    }
    if model.warping is not None:  # after `metrics`, whose keys do not depend on the warp
        effect = warp_effect(model.warping, unwarped.scored, taxonomy, scorer.images.classes)
        arms["+W"].metrics["warp"] = effect
    comparison = Comparison(
        arms={name: arm.metrics for name, arm in arms.items()},
        differences=_differences(arms),
        protocol=_protocol(scorer, tuned),
    )
    return RunEvaluation(metrics, comparison, _exhibits(scorer, arms[with_prior], exported))


def _exhibits(scorer: EpisodeScorer, arm: EpisodeArm, features: PartFeatures) -> Exhibits:
    """Collect the exported classifier's accuracies and mistakes on the held-out images."""
    if arm.classifier is None:
        return {}
    images, taxonomy = scorer.images, scorer.taxonomy
    classes = [images.classes[label] for label in scorer.classes]
    truth = np.searchsorted(scorer.classes, images.labels[scorer.held_out])
    probabilities = arm.classifier.head.probabilities(features.held_out.cpu().numpy())
    return exhibits.of_predictions(images.images, scorer.held_out, truth, probabilities, classes, taxonomy)


def _differences(arms: dict[str, EpisodeArm]) -> Differences:
    samples = {name: arm.samples for name, arm in arms.items()}
    pairs = [(name, "baseline") for name in arms if name != "baseline"] + _FURTHER_PAIRS
    if nearest_mean := arms["baseline"].nearest_mean:
        samples["nearest_mean"] = nearest_mean
        pairs += [(name, "nearest_mean") for name in arms]
    return paired_differences(samples, pairs)


def _protocol(scorer: EpisodeScorer, tuned: Weights) -> RunProtocol:
    split, labels = scorer.split, scorer.images.labels
    parts = {name: getattr(split, name) for name in ("train", "validation", "test", "gallery")}
    parts["held_out"] = scorer.held_out
    return {
        "ways": scorer.scored.shape.ways,
        "queries": scorer.scored.shape.queries,
        "images": {name: len(rows) for name, rows in parts.items()},
        "classes": {name: len(np.unique(labels[rows])) for name, rows in parts.items()},
        "rare_classes": len(split.rare_classes),
        **shared_protocol(tuned, scorer.taxonomy),
    }
