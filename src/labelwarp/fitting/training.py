"""One fit with given settings: the means and the metric from the labels, then a few rounds over the pool."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from labelwarp.fitting import metric as metrics
from labelwarp.fitting.candidates import Candidates, PoolScorer
from labelwarp.fitting.evidence import UNLABELLED, Evidence
from labelwarp.fitting.head import Head
from labelwarp.fitting.metric import Metric
from labelwarp.fitting.pool import class_shares, guessed_frequencies, sinkhorn_shift
from labelwarp.fitting.prior import NOISE, Prior, posterior_means
from labelwarp.fitting.vectors import SHORTEST, chunks, row_dots
from labelwarp.rows import spread

Warp = Literal["none", "symmetric", "hinged"]

ROUNDS = 6
_CANDIDATES = 12  # the classes that an image is shared among
# With many classes nearly all of a round is scoring, so the later rounds keep to the first one's shortlist.
_MANY_CLASSES, _SHORTLIST = 1500, 32
POOL_WEIGHT = 0.5  # of an image without a class, where a label has 1
_MOST_POOL_WEIGHT = 16.0  # that the pool can put on one class's mean
# Soft guesses and a strong warp each merge siblings: the first blends their means, and the second damps
# the very direction in which a wrongly sorted image differs from its class.
_POOL_SHARPNESS = 90.0
_POOL_STRENGTH = 0.4
_FEW_DIMENSIONS = 16
_FLATNESS = 2.0  # s, in squared lengths of the class means
_FEW_IMAGES_BONUS = 0.07  # of a text score: a mean that is mostly text lies far from every photo
_MOST_HINGED_ANCHORS = 1000
_MEAN_SAMPLE = 10_000


@dataclass(frozen=True)
class Settings:
    """What the labels may change. The defaults serve where they cannot tell."""

    warp: Warp
    strength: float
    flat: bool  # rank by distance, not by angle
    sharpness: float
    text_weight: float
    rare_bonus: float = 0.0  # times 1/√images: noise turns a mean of few images away from every photo

    @classmethod
    def usual(cls, evidence: Evidence, warp: Warp = "symmetric") -> Self:
        """The more classes there are, the closer their cosines lie."""
        classes, width = len(evidence.classes), evidence.features.shape[1]
        return cls(warp, 3.0, width < _FEW_DIMENSIONS, 6 * math.log(max(classes, 2)), 1.5)


class _Moments(NamedTuple):
    """Of images with weights W (n, classes)."""

    counts: np.ndarray  # (classes,): the column sums of W
    sums: np.ndarray  # WᵀX, (classes, d)


class _Sorted(NamedTuple):
    """The pool's images: each one's likeliest classes and their probabilities, both (n, k)."""

    classes: np.ndarray
    weights: np.ndarray

    @property
    def likeliest(self) -> np.ndarray:
        return self.classes[np.arange(len(self.classes)), self.weights.argmax(axis=1)]


def train(evidence: Evidence, prior: Prior, warp: Warp) -> "Training":
    """A student gets its teacher's sorting of the pool, and of the texts only which classes they liken."""
    teacher = Training(evidence, prior)
    sorted_pool = teacher.sort_pool(warp)
    if evidence.student is None:
        return teacher
    seen = replace(evidence, features=evidence.shipped(evidence.features), texts={}, student=None)
    student = Training(seen, prior._replace(text=0 * evidence.shipped(prior.text), text_trust=0.0))
    if sorted_pool:
        student.accept(sorted_pool)
    return student


class Training:
    """The means and the anchors after the last round. Any settings of the score can then be tried."""

    def __init__(self, evidence: Evidence, prior: Prior) -> None:
        self._evidence, self._prior = evidence, prior
        self._known, self._pool = np.flatnonzero(evidence.labelled), np.flatnonzero(evidence.pool)
        self._origin = _mean(
            evidence.features[np.r_[self._known, self._pool][:: 1 + len(evidence.labels) // 1000]]
        )
        self._truth, self._allowed = evidence.labels[self._known], evidence.labels[self._pool]
        self._labels = self._moments(self._known, self._truth[:, None], np.ones((len(self._known), 1)))
        self._guesses: tuple[_Moments, np.ndarray] | None = None
        self._update_means()

    def sort_pool(self, warp: Warp) -> _Sorted | None:
        usual = Settings.usual(self._evidence, "none" if warp == "none" else "symmetric")
        settings, found = replace(usual, strength=_POOL_STRENGTH, sharpness=_POOL_SHARPNESS), None
        shortlist = None
        for _ in range(ROUNDS if len(self._pool) else 0):
            shortlist = self._score_pool(settings, shortlist)
            self.accept(found := self._guess(shortlist.best(_CANDIDATES)))
        return found

    def accept(self, found: _Sorted) -> None:
        self._guesses = self._moments(self._pool, found.classes, POOL_WEIGHT * found.weights), found.likeliest
        self._update_means()

    def head(self, settings: Settings) -> Head:
        evidence, centre = self._evidence, self._origin + self._centre
        metric, text_slope = (
            self._metric(settings.warp, settings.strength),
            settings.sharpness * settings.text_weight,
        )
        linear = np.float32(text_slope) * self._prior.text
        # Some names score high on every image. The centre shows that bias, as far as it covers the classes.
        covered = np.mean(self._counts > 0.5)
        bonus = text_slope * self._prior.text_trust * _FEW_IMAGES_BONUS / (1 + NOISE + self._counts)
        bias = (
            bonus
            + settings.sharpness * settings.rare_bonus * rarity(self._counts + NOISE)
            - covered * (linear @ centre)
        )
        shares = None if evidence.frequencies is None else class_shares(evidence.frequencies)
        log_prior = np.zeros(len(bias)) if shares is None else np.log(shares * len(shares))
        return Head(
            centre=centre,
            metric=metric,
            means=self._means,
            counts=self._counts + NOISE,
            flatness=_FLATNESS * float(row_dots(metric(self._means), self._means).mean())
            if settings.flat
            else 0.0,
            sharpness=settings.sharpness,
            linear=linear,
            bias=bias.astype(np.float32),
            log_prior=log_prior.astype(np.float32),
            added=np.zeros(len(bias), bool),
        )

    def _metric(self, warp: Warp, strength: float) -> Metric:
        if warp == "none" or not (len(self._known) or self._guesses):
            return metrics.no_warp
        if warp == "hinged":
            from labelwarp.fitting.hinged import Hinged  # loads torch

            classes = self._evidence.classes
            anchors = self._anchors(_MOST_HINGED_ANCHORS)
            return Hinged(anchors, classes.taxonomy.restricted_to(classes.nodes), strength)
        count, width = len(self._known) + (len(self._pool) if self._guesses else 0), len(self._origin)
        if metrics.is_low_rank(count, width):
            return metrics.from_anchors(self._anchors(count), strength)
        return metrics.from_scatter(self._scatter(), count, strength)

    def _update_means(self) -> None:
        counts, sums = self._labels
        if self._guesses:
            guessed = self._guesses[0]
            kept = 1 / (1 + guessed.counts / _MOST_POOL_WEIGHT)
            counts, sums = counts + kept * guessed.counts, sums + kept[:, None] * guessed.sums
        self._counts = counts
        self._centre = self._balanced_centre(counts, sums)
        self._means = posterior_means(self._prior, sums - np.outer(counts, self._centre), counts)
        if not (len(self._known) or len(self._pool)):  # without any image, the texts alone decide
            self._means = np.zeros_like(self._means)

    def _balanced_centre(self, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """The mean of the class means, so that common classes do not draw it to themselves."""
        say = counts / (counts + 1)
        total = (1 / (counts + 1)) @ sums - say @ self._prior.mean
        # Until the pool is sorted, its mean speaks for the classes without a label.
        unheard = min(len(self._pool), np.sum(counts == 0)) / 2 if not self._guesses else 0
        if unheard:
            total = total + unheard * _mean(self._rows(self._pool[:: 1 + len(self._pool) // _MEAN_SAMPLE]))
        return (total / max(say.sum() + unheard, SHORTEST)).astype(np.float32)

    def _score_pool(self, settings: Settings, earlier: Candidates | None) -> Candidates:
        scorer = PoolScorer(self._evidence, self.head(settings))
        if len(self._means) <= _MANY_CLASSES:
            return scorer.likeliest(_CANDIDATES)
        return scorer.likeliest(_SHORTLIST) if earlier is None else scorer.of(earlier.classes)

    def _guess(self, candidates: Candidates) -> _Sorted:
        free = self._allowed == UNLABELLED
        shift = np.zeros(len(self._means))
        if free.any():
            unlabelled = Candidates(candidates.classes[free], candidates.logits[free])
            frequencies = self._evidence.frequencies or guessed_frequencies(unlabelled.shares(shift))
            shift = sinkhorn_shift(unlabelled, frequencies)
        shifts = free[:, None] * shift[candidates.classes]
        return _Sorted(candidates.classes, softmax(candidates.logits + shifts, axis=1))

    def _moments(self, rows: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> _Moments:
        """`classes` and `weights` are (rows, k)."""
        features, (places, columns) = self._evidence.features, np.nonzero(weights > 1e-4)
        entries = (weights[places, columns].astype(np.float32), (classes[places, columns], rows[places]))
        matrix = sparse.csr_array(entries, (len(self._evidence.classes), len(features)))
        counts = matrix.sum(axis=1)
        return _Moments(counts, matrix @ features - np.outer(counts, self._origin))

    def _anchors(self, most: int) -> np.ndarray:
        """Features minus the mean of their class. A sample mean would leave zeros at one label a class."""
        means = self._means + self._centre
        chosen = spread(np.arange(len(self._known)), most)
        anchors = self._rows(self._known[chosen]) - means[self._truth[chosen]]
        if not self._guesses:
            return anchors
        chosen = spread(np.arange(len(self._pool)), most - len(anchors))
        guessed = self._rows(self._pool[chosen]) - means[self._guesses[1][chosen]]
        return np.vstack([anchors, np.float32(POOL_WEIGHT**0.5) * guessed])

    def _scatter(self) -> np.ndarray:
        """Σ W (x − μ)(x − μ)ᵀ, (d, d). Only its small terms change from round to round."""
        gram, (counts, sums) = self._known_gram, self._labels
        if self._guesses:
            guessed = self._guesses[0]
            gram, counts, sums = self._whole_gram, counts + guessed.counts, sums + guessed.sums
        means = self._means + self._centre
        half = means.T @ (sums - counts[:, None] * means / 2)
        return gram - half - half.T

    @cached_property
    def _known_gram(self) -> np.ndarray:
        return self._gram(self._known)

    @cached_property
    def _whole_gram(self) -> np.ndarray:
        return self._known_gram + np.float32(POOL_WEIGHT) * self._gram(self._pool)

    def _gram(self, rows: np.ndarray) -> np.ndarray:
        gram = np.zeros((len(self._origin),) * 2, np.float32)
        for part in chunks(len(rows), len(gram)):
            moved = self._rows(rows[part])
            gram += moved.T @ moved
        return gram

    def _rows(self, rows: np.ndarray) -> np.ndarray:
        """Moved near zero, so that the scatter loses no digits in float32."""
        return self._evidence.features[rows] - self._origin


def rarity(counts: np.ndarray) -> np.ndarray:
    """A class with no image has no noise, and counts as one with a single image."""
    return counts.clip(1 + NOISE) ** -0.5


def _mean(rows: np.ndarray) -> np.ndarray:
    return rows.sum(axis=0) / np.float32(max(len(rows), 1))
