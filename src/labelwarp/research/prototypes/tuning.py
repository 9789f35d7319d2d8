"""Choosing the settings. Rare classes have no images to spare, so common ones play their part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from labelwarp.research.prototypes.calibration import fit_temperature
from labelwarp.research.prototypes.scoring import (
    Prior,
    Spread,
    Tuning,
    class_means,
    familiarity,
    nearest_class_mean,
    unit,
)
from labelwarp.rows import COMMON, rows_by_class
from labelwarp.taxonomy import Taxonomy

__all__ = ["tune"]

TRIALS = 10
QUERY_FOLDS = 5
COMMON_LOSS = 0.0025
"""The accuracy on common classes that may be given up against nearest class mean."""
FALSE_ALARMS = 0.02
"""The share of images of known classes that are called unlike any class."""

# Each grid starts with its mildest value, which wins ties.
_SHRINKAGES = (1.0, 0.8, 0.5, 0.25, 0.1)
_STRENGTHS = (1.0, 2.0, 4.0, 8.0, 16.0)
_CORRECTIONS = sorted((step / 50 for step in range(-20, 21)), key=abs)
_TEMPERATURES = (0.002, 2.0)
_USUAL_SHOTS = np.arange(1, 6)
# These bound a trial's time and memory, however large the data.
_MOST_IMAGES_A_CLASS = 200
_MOST_QUERIES = 1000


class _Split(NamedTuple):
    kept: np.ndarray  # rows to fit on
    queries: np.ndarray  # rows to score
    common: np.ndarray  # (classes,): still common


@dataclass(frozen=True)
class _Trial:
    """The training set with some common classes cut down to look rare, and queries that it does not hold.

    Vectors are centred and turned onto the axes of `spread`, where whitening is a scaling.
    """

    means: np.ndarray  # (classes, d)
    shots: np.ndarray  # (classes,)
    prior: Prior
    spread: Spread
    queries: np.ndarray  # (queries, d)
    labels: np.ndarray  # (queries,)
    rare: np.ndarray  # (queries,): of a class that was cut
    baseline: np.ndarray  # (queries,): nearest class mean is right
    familiarity: np.ndarray  # (queries,)

    def cosines(self, settings: Tuning) -> np.ndarray:
        scales = self.spread.scales(settings.shrinkage)
        prototypes = self.prior.shrink(self.means, self.shots, settings.strength)
        return unit(self.queries * scales) @ unit(prototypes * scales).T

    def scores(self, settings: Tuning) -> np.ndarray:
        return self.cosines(settings) + self.prior.offsets(self.shots, settings)

    def right_answers(self, family: list[Tuning]) -> np.ndarray:
        """(family, queries): whether each query is classified rightly."""
        cosines = self.cosines(family[0])
        answers = [(cosines + self.prior.offsets(self.shots, settings)).argmax(axis=1) for settings in family]
        return np.array(answers) == self.labels


def tune(
    features: np.ndarray,
    labels: np.ndarray,
    nodes: Sequence[str | None],
    taxonomy: Taxonomy | None,
    seed: int,
) -> Tuning:
    """Tuning for features (n, d) of the classes at `nodes`, of which at least two are common."""
    splits = _splits(labels, np.random.default_rng(seed))
    trials = [_make_trial(features, labels, nodes, taxonomy, split) for split in splits]
    plain = _best(
        trials,
        [
            [Tuning(shrinkage, correction=value, correction_with_prior=value) for value in _CORRECTIONS]
            for shrinkage in _SHRINKAGES
        ],
    )
    # Classes that the taxonomy lacks, which may be added later, keep the correction found without +T.
    with_prior = [
        [replace(plain, strength=strength, correction_with_prior=value) for value in _CORRECTIONS]
        for strength in _STRENGTHS
    ]
    settings = plain if taxonomy is None else _best(trials, [[plain], *with_prior])
    return _calibrated(settings, trials, np.bincount(labels))


def _splits(labels: np.ndarray, generator: np.random.Generator) -> Iterator[_Split]:
    """Every common class is cut in some trial, to a size that the real rare classes have, or 1 to 5."""
    classes = rows_by_class(labels, np.arange(len(labels))).values()
    members = [generator.permutation(rows)[:_MOST_IMAGES_A_CLASS] for rows in classes]
    sizes = np.array([len(rows) for rows in members])
    common = generator.permutation(np.flatnonzero(sizes >= COMMON))
    shots = cycle(generator.permutation(np.concatenate([sizes[sizes < COMMON], _USUAL_SHOTS])))
    for trial in range(TRIALS):
        cut = common[trial % len(common) :: TRIALS]
        whole = np.setdiff1d(common, cut)
        held_out = np.concatenate([members[label][trial % QUERY_FOLDS :: QUERY_FOLDS] for label in whole])
        cut_off = np.concatenate([generator.permutation(members[label])[next(shots) :] for label in cut])
        yield _Split(
            kept=np.setdiff1d(np.concatenate(members), np.concatenate([held_out, cut_off])),
            queries=np.concatenate(
                [generator.permutation(rows)[:_MOST_QUERIES] for rows in (held_out, cut_off)]
            ),
            common=np.isin(np.arange(len(members)), whole),
        )


def _make_trial(
    features: np.ndarray,
    labels: np.ndarray,
    nodes: Sequence[str | None],
    taxonomy: Taxonomy | None,
    split: _Split,
) -> _Trial:
    kept, kept_labels = features[split.kept], labels[split.kept]
    queries, truth = features[split.queries], labels[split.queries]
    means, shots = class_means(kept, kept_labels, len(nodes))
    spread = Spread.within_classes(kept, kept_labels, means)
    centre = means.mean(axis=0)
    turned = (means - centre) @ spread.axes
    return _Trial(
        means=turned,
        shots=shots,
        prior=Prior.of_rare_classes(taxonomy, nodes, turned, split.common),
        spread=spread,
        queries=(queries - centre) @ spread.axes,
        labels=truth,
        rare=~split.common[truth],
        baseline=nearest_class_mean(kept, kept_labels, queries).argmax(axis=1) == truth,
        familiarity=familiarity(queries, means),
    )


def _best(trials: list[_Trial], families: list[list[Tuning]]) -> Tuning:
    """The best mean of rare and common accuracy, among the settings that lose little on common classes.

    The members of a family differ in their corrections only, and so share their cosines.
    """
    rare = np.concatenate([trial.rare for trial in trials])
    floor = np.concatenate([trial.baseline for trial in trials])[~rare].mean() - COMMON_LOSS
    merits = {}
    for family in families:
        right = np.concatenate([trial.right_answers(family) for trial in trials], axis=1)
        for settings, answers in zip(family, right, strict=True):
            on_common = answers[~rare].mean()
            merits[settings] = (min(on_common, floor), on_common + answers[rare].mean())
    return max(merits, key=merits.__getitem__)


def _calibrated(settings: Tuning, trials: list[_Trial], sizes: np.ndarray) -> Tuning:
    """Add the temperature and the threshold, weighing queries as if all classes were met equally often."""
    scores = np.concatenate([trial.scores(settings) for trial in trials])
    truth = np.concatenate([trial.labels for trial in trials])
    rare = np.concatenate([trial.rare for trial in trials])
    rare_share = max(float(np.mean(sizes < COMMON)), 1 / TRIALS)
    weights = np.where(rare, rare_share / rare.sum(), (1 - rare_share) / (~rare).sum())
    temperature = fit_temperature(scores, truth, _TEMPERATURES, images=int(sizes.sum()), weights=weights)
    familiarities = np.concatenate([trial.familiarity for trial in trials])
    threshold = np.quantile(familiarities, FALSE_ALARMS, weights=weights, method="inverted_cdf")
    return replace(settings, temperature=temperature, unlike_below=float(threshold))
