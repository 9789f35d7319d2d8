"""Scoring every arm on shared episodes, with the paired difference of each pair that answers a question."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labelwarp.encoders.catalogue import find_encoder
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.features import embed_texts
from labelwarp.encoders.texts import name_prompt, spoken
from labelwarp.errors import LabelwarpError
from labelwarp.model_file.graph import Model
from labelwarp.research.evaluation.diagnostics import of_predictions
from labelwarp.research.evaluation.nearest_mean import Labelled
from labelwarp.research.evaluation.scorer import (
    Arm,
    Features,
    Network,
    Scorer,
    accuracy_metrics,
    paired_differences,
)
from labelwarp.research.fewshot import all_way
from labelwarp.research.fewshot.accuracy import (
    EpisodePrior,
    episode_accuracies,
    scored_episodes,
    validation_episodes,
    zero_shot_accuracies,
)
from labelwarp.research.fewshot.heads import make_head
from labelwarp.research.fewshot.objective import FewShotModel
from labelwarp.research.fewshot.split import FewShotSplit
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.results import Differences, Exhibits, RunProtocol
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


@dataclass
class EpisodeArm(Arm):
    classifier: Model | None = None
    nearest_mean: dict[str, np.ndarray] | None = None  # the all-way samples of plain nearest class mean


def name_features(text_encoder: str | None, classes: Sequence[str], taxonomy: Taxonomy) -> np.ndarray | None:
    """The features (classes, t) of the classes' names, if there is an encoder to read them."""
    if text_encoder is None:
        return None
    if not (encoder := find_encoder(text_encoder)).reads_text:
        raise LabelwarpError(
            f"prior.text_encoder is {text_encoder}, which reads no text. Name a SigLIP or a CLIP."
        )
    names = map(spoken, classes, taxonomy.match(classes))
    return embed_texts(list(map(name_prompt, names)), encoder, Compute("cpu", "float32"))


@dataclass(eq=False)
class EpisodeScorer(Scorer[FewShotModel, FewShotSplit, EpisodeArm]):
    def __post_init__(self) -> None:
        self.images, self.prior, self.seed = self.store.images, self.settings.prior, self.settings.split.seed
        self.head = make_head(self.settings.head.name, self.settings.head.cost)
        self.validation = validation_episodes(self.images, self.split, self.settings)
        self.scored = scored_episodes(self.images, self.split, self.settings)
        self.nodes = self.taxonomy.match(self.images.classes)
        self.classes = np.unique(self.images.labels[self.split.gallery])  # the labels that compete
        # Scoring validation classes is for settling a recipe, so it leaves the held-out images unseen too.
        held_out = self.split.held_out[: None if self.scored.part == "test" else 0]
        self.held_out = held_out[:: 1 + len(held_out) * len(self.nodes) // _MOST_SCORES]
        self._rare = np.isin(self.images.labels[self.held_out], self.split.rare_classes)

    def features(self, backbone: Backbone) -> Features:
        groups = [self.validation.rows, self.scored.rows, self.split.gallery, self.held_out]
        rows, positions = np.unique(np.concatenate(groups), return_inverse=True)
        parts = self.embedder(backbone)(rows)[positions].split([len(group) for group in groups])
        return dict(zip(("validation", "scored", "gallery", "held_out"), parts, strict=True))

    def score(self, network: Network[FewShotModel]) -> EpisodeArm:
        arm = _episode_arm(self.scored.accuracies(network.features["scored"], self.head))
        return self._with_all_way(arm, network.features, None)

    def further_arms(self, networks: dict[str, Network[FewShotModel]]) -> dict[str, Callable[[], EpisodeArm]]:
        """+T on both networks, and its control."""
        plain = networks["baseline"].features
        texts = name_features(self.prior.text_encoder, self.images.classes, self.taxonomy)
        plans = {"+T": (plain, self.taxonomy, texts)}
        if "+W" in networks:
            plans["+W+T"] = (networks["+W"].features, self.taxonomy, texts)
        if self.settings.evaluate.shuffled_control:
            taxonomy = self.taxonomy.shuffled([self.nodes[label] for label in self.classes], self.seed)
            swapped = None if texts is None else np.random.default_rng(self.seed).permutation(texts)
            plans["shuffled"] = (plain, taxonomy, swapped)
        return {name: partial(self._score_with_prior, *plan) for name, plan in plans.items()}

    def further_metrics(self, arms: dict[str, EpisodeArm]) -> dict[str, Any]:
        return {"with_prior": arms.get("+W+T", arms["+T"]).metrics}

    def differences(self, arms: dict[str, EpisodeArm], tuned: str) -> Differences:
        samples = {name: arm.samples for name, arm in arms.items()}
        pairs = [(name, "baseline") for name in arms if name != "baseline"] + _FURTHER_PAIRS
        if nearest_mean := arms["baseline"].nearest_mean:
            samples["nearest_mean"] = nearest_mean
            pairs += [(name, "nearest_mean") for name in arms]
        return paired_differences(samples, pairs)

    def protocol(self, tuned: EpisodeArm, facts: dict[str, Any]) -> RunProtocol:
        parts = {name: getattr(self.split, name) for name in ("train", "validation", "test", "gallery")}
        parts["held_out"] = self.held_out
        return {
            "ways": self.scored.shape.ways,
            "queries": self.scored.shape.queries,
            "images": {name: len(rows) for name, rows in parts.items()},
            "classes": {name: len(np.unique(self.images.labels[rows])) for name, rows in parts.items()},
            "rare_classes": len(self.split.rare_classes),
            **self.shared_protocol(facts),
        }

    def exhibits(
        self, arms: dict[str, EpisodeArm], networks: dict[str, Network[FewShotModel]], tuned: str
    ) -> Exhibits:
        """Collect the exported classifier's accuracies and mistakes on the held-out images."""
        if (classifier := arms.get("+W+T", arms["+T"]).classifier) is None:
            return {}
        classes = [self.images.classes[label] for label in self.classes]
        truth = np.searchsorted(self.classes, self.images.labels[self.held_out])
        probabilities = classifier.head.probabilities(networks[tuned].features["held_out"].cpu().numpy())
        return of_predictions(self.images.images, self.held_out, truth, probabilities, classes, self.taxonomy)

    def _score_with_prior(
        self, features: Features, taxonomy: Taxonomy, texts: np.ndarray | None
    ) -> EpisodeArm:
        prior, episodes = self._class_prior(features["gallery"], taxonomy, texts), self.scored.episodes
        strengths = {shots: self._strength(features["validation"], prior, shots) for shots in episodes}
        accuracies = {
            shots: episode_accuracies(features["scored"], episodes[shots], self.head, prior, strength)
            for shots, strength in strengths.items()
        }
        accuracies[0] = zero_shot_accuracies(features["scored"], episodes[self.scored.shots[0]], prior)
        arm = _episode_arm(accuracies)
        arm.metrics["strength"] = {f"{shots}shot": strength for shots, strength in strengths.items()}
        return self._with_all_way(arm, features, taxonomy)

    def _class_prior(self, gallery: Tensor, taxonomy: Taxonomy, texts: np.ndarray | None) -> EpisodePrior:
        features = gallery.cpu().numpy()
        trained = np.flatnonzero(np.isin(self.split.gallery, self.split.train))
        classes = rows_by_class(self.images.labels[self.split.gallery], trained)
        means = {self.nodes[label]: features[rows].mean(axis=0) for label, rows in classes.items()}
        # Both leave a class's own mean out: in episodes of trained classes it would turn one shot into many.
        if self.prior.edges == "fitted":
            mean, variance = fitted_posterior(taxonomy, means, self.nodes, texts)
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

    def _with_all_way(self, arm: EpisodeArm, features: Features, prior_from: Taxonomy | None) -> EpisodeArm:
        if not len(self.held_out):
            return arm
        # By their nodes: a path such as Fruit/Apple matches nothing in the shuffled taxonomy.
        labels, classes = self.images.labels, self.nodes
        gallery = Labelled(features["gallery"].cpu().numpy(), labels[self.split.gallery])
        held_out = Labelled(features["held_out"].cpu().numpy(), labels[self.held_out])
        classifier = all_way.fit_classifier(gallery, classes, prior_from, self.seed)
        arm.metrics["all_way"], tuned, plain = all_way.all_way_metrics(
            classifier, gallery, held_out, self._rare, self.taxonomy
        )
        if prior_from is None:  # the probe reads features alone, so +T cannot change it
            arm.metrics["violations"] = all_way.probe_violations(
                gallery, held_out.features, classes, self.taxonomy
            )
        return EpisodeArm(arm.metrics, arm.samples | tuned, classifier, plain)


def _episode_arm(accuracies: dict[int, np.ndarray]) -> EpisodeArm:
    samples = {f"{shots}shot": scores for shots, scores in sorted(accuracies.items())}
    return EpisodeArm(accuracy_metrics(samples), samples)
