"""Scoring one arm: a network's features, with or without the taxonomy prior."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from labelwarp.research.data.splits import FewShotSplit
from labelwarp.research.prototypes.prototypes import Prototypes
from labelwarp.research.prototypes.scoring import Labelled
from labelwarp.research.tasks.embedding import Embed
from labelwarp.research.tasks.fewshot import all_way
from labelwarp.research.tasks.fewshot.heads import HEADS
from labelwarp.research.tasks.fewshot.objective import validation_episodes
from labelwarp.research.tasks.fewshot.scoring import (
    ClassPrior,
    EpisodeSet,
    episode_accuracies,
    zero_shot_accuracies,
)
from labelwarp.research.tasks.interface import Context
from labelwarp.research.tasks.intervals import half_width
from labelwarp.rows import rows_by_class
from labelwarp.taxonomy import Taxonomy, TaxonomyPrior
from labelwarp.taxonomy.fitted_prior import fitted_posterior

# Held-out images × classes. Beyond this, the all-way metrics use evenly spaced images.
_MOST_SCORES = 50_000_000


class Features(NamedTuple):
    """Of each set of rows that scoring reads."""

    validation: Tensor
    scored: Tensor
    gallery: Tensor
    held_out: Tensor

    def through(self, warp: nn.Module) -> "Features":
        return Features(*map(warp, self))


@dataclass(frozen=True)
class Arm:
    metrics: dict[str, Any]
    samples: dict[str, np.ndarray]  # an accuracy for each episode or image, for paired differences
    classifier: Prototypes | None = None
    nearest_mean: dict[str, np.ndarray] | None = None  # the all-way samples of plain nearest class mean


def scored_episodes(context: Context, split: FewShotSplit) -> EpisodeSet:
    wanted = context.settings.evaluate
    rows = getattr(split, wanted.part)
    # Not the seed of the episodes that choose settings, which may come from the same rows.
    return EpisodeSet(context.images, rows, wanted, wanted.part, context.settings.split.seed + 1)


class Scorer:
    def __init__(self, context: Context, split: FewShotSplit, taxonomy: Taxonomy) -> None:
        self.scored = scored_episodes(context, split)
        self._validation = validation_episodes(context, split)
        self._settings, self._images = context.settings, context.images
        self._split, self._taxonomy = split, taxonomy
        self.gallery = split.gallery
        self._head = HEADS[context.settings.head.name]
        self._nodes = taxonomy.match(context.images.classes)
        # Scoring validation classes is for settling a recipe, so it leaves the held-out images unseen too.
        held_out = split.held_out if context.settings.evaluate.part == "test" else split.held_out[:0]
        self.held_out = held_out[:: 1 + len(held_out) * len(self._nodes) // _MOST_SCORES]
        self._rare = np.isin(context.images.labels[self.held_out], split.rare_classes)

    def features(self, embed: Embed) -> Features:
        groups = [self._validation.rows, self.scored.rows, self._split.gallery, self.held_out]
        rows, positions = np.unique(np.concatenate(groups), return_inverse=True)
        return Features(*embed(rows)[positions].split([len(group) for group in groups]))

    def score(self, features: Features, prior_from: Taxonomy | None = None) -> Arm:
        """With `prior_from`, the +T arm of that taxonomy."""
        metrics: dict[str, Any] = {}
        if prior_from is None:
            accuracies = self.scored.accuracies(features.scored, self._head)
        else:
            prior = self._class_prior(features.gallery, prior_from)
            strengths = {
                shots: self._strength(features.validation, prior, shots) for shots in self.scored.shots
            }
            accuracies = {
                shots: episode_accuracies(features.scored, episodes, self._head, prior, strengths[shots])
                for shots, episodes in self.scored.episodes.items()
            }
            accuracies[0] = zero_shot_accuracies(
                features.scored, self.scored.episodes[self.scored.shots[0]], prior
            )
            metrics["strength"] = {f"{shots}shot": strength for shots, strength in strengths.items()}

        samples = {f"{shots}shot": scores for shots, scores in sorted(accuracies.items())}
        means = {name: round(float(scores.mean()), 2) for name, scores in samples.items()}
        intervals = {name: half_width(scores) for name, scores in samples.items()}
        arm = Arm({"accuracy": means, "interval": intervals, **metrics}, samples)
        return self._with_all_way(arm, features, prior_from) if len(self.held_out) else arm

    def _class_prior(self, gallery: Tensor, taxonomy: Taxonomy) -> ClassPrior:
        features = gallery.cpu().numpy()
        trained = np.flatnonzero(np.isin(self._split.gallery, self._split.train))
        classes = rows_by_class(self._images.labels[self._split.gallery], trained)
        means = {self._nodes[label]: features[rows].mean(axis=0) for label, rows in classes.items()}
        # Both leave a class's own mean out: in episodes of trained classes it would turn one shot into many.
        if self._settings.prior.edges == "fitted":
            mean, variance = fitted_posterior(taxonomy, means, self._nodes)
        else:
            prior = TaxonomyPrior(taxonomy, means, smoothing=self._settings.prior.smoothing)
            mean, variance = prior.posterior_from_relatives(self._nodes)
        return ClassPrior(torch.as_tensor(mean).to(gallery), variance)

    def _strength(self, validation: Tensor, prior: ClassPrior, shots: int) -> float:
        """Chosen on the validation episodes whose number of shots is nearest."""
        if self._settings.prior.strength is not None:
            return self._settings.prior.strength
        episodes = self._validation.episodes[
            min(self._validation.shots, key=lambda known: abs(known - shots))
        ]
        return max(
            sorted(self._settings.prior.strength_grid),
            key=lambda strength: episode_accuracies(validation, episodes, self._head, prior, strength).mean(),
        )

    def _with_all_way(self, arm: Arm, features: Features, prior_from: Taxonomy | None) -> Arm:
        # By their nodes: a path such as Fruit/Apple matches nothing in the shuffled taxonomy.
        labels, classes = self._images.labels, self._nodes
        gallery = Labelled(features.gallery.cpu().numpy(), labels[self._split.gallery])
        held_out = Labelled(features.held_out.cpu().numpy(), labels[self.held_out])
        classifier = all_way.fit_classifier(gallery, classes, prior_from, self._settings.split.seed)
        found, right, plainly_right = all_way.all_way_metrics(
            classifier, gallery, held_out, self._rare, self._taxonomy
        )

        metrics = {**arm.metrics, "all_way": found}
        if prior_from is None:  # the probe reads features alone, so +T cannot change it
            metrics["violations"] = all_way.probe_violations(
                gallery, held_out.features, classes, self._taxonomy
            )
        groups = all_way.size_groups(self._rare)
        tuned, plain = (
            {f"all_way.{name}": answers[mask] for name, mask in groups.items()}
            for answers in (right, plainly_right)
        )
        return Arm(metrics, arm.samples | tuned, classifier, plain)
