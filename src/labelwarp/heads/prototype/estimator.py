"""Fitting the prototype head: the class means and the metric from the labels, and then from the pool too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from labelwarp.heads.base import Head, Warp, WarpEstimator, Weight
from labelwarp.heads.data import PseudoLabels, TrainingData
from labelwarp.heads.prototype import metric as metrics
from labelwarp.heads.prototype.head import PrototypeHead
from labelwarp.heads.prototype.pool import CAUTIOUS, PoolScorer, PoolSettings, pseudo_label, surest
from labelwarp.heads.prototype.prior import MeanPrior, MeanPriorSettings, trusted_text
from labelwarp.rows import SHORTEST, chunks, row_dots, spread
from labelwarp.threads import thread_map

_MOST_HINGED_ANCHORS = 1000
_MEAN_SAMPLE = 10_000


@dataclass(frozen=True, kw_only=True)
class PrototypeEstimator(WarpEstimator):
    """The prototype head's settings. Held-out labels may change the first four, the warp and the scale."""

    strength: float = 3.0  # of the warp: the mean eigenvalue that it adds
    flat: bool = False  # rank by distance, not by angle
    text_weight: float = 1.5  # of the image-text cosine, beside 1 for the cosine to the class's mean
    rare_bonus: float = 0.0  # times 1/√images: noise turns a mean of few images away from every photo

    scale_per_log_class: float = 6.0  # the default logit scale: cosines lie closer among more classes
    modesty: float = 0.45  # times that, at one label a class and with names that do not tell them apart
    few_dimensions: int = 16  # narrower features are `flat` by default
    flatness: float = 2.0  # s where `flat`, in squared lengths of the class means
    text_bonus: float = 0.07  # of a text score: a mean that is mostly text lies far from every photo
    strength_step: float = 5.0  # the factor by which the search changes `strength`
    strength_steps: int = 4  # and how often at most
    prior: MeanPriorSettings = MeanPriorSettings()
    pool: PoolSettings = PoolSettings()
    cautious_pool: PoolSettings = CAUTIOUS

    name = "prototype"
    calibrated = (Weight("logit_scale", 1.0), Weight("text_weight", 0.4), Weight("rare_bonus", 0.1, False))

    @classmethod
    def default(cls, data: TrainingData, warp: Warp = "symmetric") -> Self:
        scale = cls.scale_per_log_class * math.log(max(len(data.classes), 2))
        unsupported = (1 - trusted_text(data, cls.prior).telling) / max(float(data.shots.mean()), 1)
        scale *= cls.modesty**unsupported
        return cls(warp=warp, flat=data.features.shape[1] < cls.few_dimensions, logit_scale=scale)

    def fit(self, data: TrainingData) -> PrototypeHead:
        return ClassStatistics(data, MeanPrior.fit(data, self.prior), self).head(self)

    def fit_folds(self, data: TrainingData, folds: Sequence[TrainingData], memo: dict) -> list[Head]:
        """The prior's two trusts are fitted on all labels, since two scalars cannot leak a label."""
        if (key := (self.warp == "none", self.prior, self.pool, self.cautious_pool)) not in memo:
            prior = MeanPrior.fit(data, self.prior)
            memo[key] = list(thread_map(lambda fold: ClassStatistics(fold, prior, self), folds))
        return list(thread_map(lambda statistics: statistics.head(self), memo[key]))

    def search_space(self) -> dict[str, list[list[Any]]]:
        steps = [self.strength_step**step for step in range(1, self.strength_steps + 1)]
        strengths = [[self.strength * step for step in steps], [self.strength / step for step in steps]]
        return {"strength": [] if self.warp == "none" else strengths, "flat": [[not self.flat]]}

    def pseudo_labels(self, data: TrainingData) -> PseudoLabels | None:
        """Fit, and return the last round's pseudo-labels of the pool's rows. None without a pool."""
        return ClassStatistics(data, MeanPrior.fit(data, self.prior), self).pseudo_labels


class _Moments(NamedTuple):
    """Of images with weights W (n, classes)."""

    counts: np.ndarray  # (classes,): the column sums of W
    sums: np.ndarray  # WᵀX, (classes, d)


class ClassStatistics:
    """The class means and the scatter about them, refined with pseudo-labels: the slow part of a fit."""

    def __init__(self, data: TrainingData, prior: MeanPrior, settings: PrototypeEstimator) -> None:
        steered = 1.0 if data.pseudo_labels else prior.known_field
        self._data, self._prior = data, prior
        self._settings = settings.cautious_pool.towards(settings.pool, steered)
        self._known, self._pool = np.flatnonzero(data.labelled), np.flatnonzero(data.pool)
        self._origin = _mean(data.features[np.r_[self._known, self._pool][:: 1 + len(data.labels) // 1000]])
        self._truth = data.labels[self._known]
        self._labels = self._moments(self._known, self._truth[:, None], np.ones((len(self._known), 1)))
        self._update(None)
        if len(self._pool) and data.pseudo_labels:
            self._update(PseudoLabels(*(column[self._pool] for column in data.pseudo_labels)))
        elif len(self._pool):
            self._self_train(settings)

    def head(self, settings: PrototypeEstimator) -> PrototypeHead:
        """The head with these settings of the metric and the score."""
        prior, centre, noise = self._prior, self._origin + self._centre, self._prior.settings.noise
        metric = self._metric(settings.warp, settings.strength)
        text_slope = settings.logit_scale * settings.text_weight
        linear = np.float32(text_slope) * prior.text
        # Some names score high on every image. The centre shows that bias, as far as it covers the classes.
        name_bias = np.mean(self._counts > 0.5) * (linear @ centre)
        text_bonus = text_slope * prior.text_trust * settings.text_bonus / (1 + noise + self._counts)
        rarity = (self._counts.clip(1) + noise) ** -0.5  # a class with no image counts as one with one
        bias = text_bonus + settings.logit_scale * settings.rare_bonus * rarity - name_bias
        square = float(row_dots(metric(self._means), self._means).mean()) if settings.flat else 0.0
        return PrototypeHead(
            centre=centre,
            metric=metric,
            means=self._means,
            counts=self._counts + noise,
            flatness=settings.flatness * square,
            logit_scale=settings.logit_scale,
            linear=linear,
            bias=bias.astype(np.float32),
            log_prior=self._data.log_prior,
            added=np.zeros(len(bias), bool),
            rarity=rarity,
            trust={"taxonomy": prior.taxonomy_trust}
            | ({"names": prior.text_trust} if self._data.texts else {}),
        )

    def _self_train(self, settings: PrototypeEstimator) -> None:
        """Pseudo-label the pool and refit, for a few rounds."""
        pool, shortlist = self._settings, None
        score = replace(
            settings.proxy(),
            strength=pool.strength,
            flat=len(self._origin) < settings.few_dimensions,
            logit_scale=pool.logit_scale,
            text_weight=pool.text_weight,
            rare_bonus=0.0,
        )
        for _ in range(pool.rounds):
            scorer = PoolScorer(self._data, self.head(score))
            if len(self._means) <= pool.many_classes:
                shortlist = scorer.likeliest(pool.candidates)
            else:
                shortlist = scorer.of(shortlist.classes) if shortlist else scorer.likeliest(pool.shortlist)
            candidates = shortlist.best(pool.candidates)
            guessed = pseudo_label(candidates, self._data, pool)
            self._update(guessed, surest(candidates, guessed.weights, pool.surest))

    def _update(self, pseudo_labels: PseudoLabels | None, sure: np.ndarray | None = None) -> None:
        """Find the means from the labels and these pseudo-labels, with the weights `sure` if given."""
        self.pseudo_labels, (counts, sums) = pseudo_labels, self._labels
        if pseudo_labels:
            weights = self._settings.weight * (pseudo_labels.weights if sure is None else sure)
            guessed = self._moments(self._pool, pseudo_labels.classes, weights)
            kept = 1 / (1 + guessed.counts / self._settings.most_weight)
            counts, sums = counts + kept * guessed.counts, sums + kept[:, None] * guessed.sums
        self._counts = counts
        self._centre = self._balanced_centre(counts, sums)
        self._means = self._prior.posterior_means(sums - np.outer(counts, self._centre), counts)
        if not (len(self._known) or len(self._pool)):  # without any image, the texts alone decide
            self._means = np.zeros_like(self._means)

    def _metric(self, warp: Warp, strength: float) -> metrics.Metric:
        pooled = len(self._pool) if self.pseudo_labels else 0
        count, worth = len(self._known) + pooled, len(self._known) + self._settings.anchor_worth * pooled
        if warp == "none" or not count:
            return metrics.NoWarp()
        if warp == "hinged":
            taxonomy = self._data.classes.taxonomy.restricted_to(self._data.classes.nodes)
            return metrics.hinged(self._anchors(_MOST_HINGED_ANCHORS), worth, taxonomy, strength)
        if metrics.is_low_rank(count, len(self._origin)):
            return metrics.from_anchors(self._anchors(count), worth, strength)
        return metrics.from_scatter(self._scatter(), worth, strength)

    def _balanced_centre(self, counts: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """The mean of the class means, so that common classes do not draw it to themselves."""
        say = counts / (counts + 1)
        total = (1 / (counts + 1)) @ sums - say @ self._prior.mean
        # Until the pool has pseudo-labels, its mean speaks for the classes without a label.
        unheard = min(len(self._pool), np.sum(counts == 0)) / 2 if not self.pseudo_labels else 0
        if unheard:
            total = total + unheard * _mean(self._rows(self._pool[:: 1 + len(self._pool) // _MEAN_SAMPLE]))
        return (total / max(say.sum() + unheard, SHORTEST)).astype(np.float32)

    def _moments(self, rows: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> _Moments:
        """Sum the features of `rows` by class. `classes` and `weights` are (rows, k)."""
        features, (places, columns) = self._data.features, np.nonzero(weights > 1e-4)
        entries = (weights[places, columns].astype(np.float32), (classes[places, columns], rows[places]))
        matrix = sparse.csr_array(entries, (len(self._data.classes), len(features)))
        counts = matrix.sum(axis=1)
        return _Moments(counts, matrix @ features - np.outer(counts, self._origin))

    def _anchors(self, most: int) -> np.ndarray:
        """Features minus the mean of their class. A sample mean would leave zeros at one label a class."""
        means = self._means + self._centre
        chosen = spread(np.arange(len(self._known)), most)
        anchors = self._rows(self._known[chosen]) - means[self._truth[chosen]]
        if not self.pseudo_labels:
            return anchors
        chosen = spread(np.arange(len(self._pool)), most - len(anchors))
        guessed = self._rows(self._pool[chosen]) - means[self.pseudo_labels.likeliest[chosen]]
        return np.vstack([anchors, np.float32(self._settings.scatter_weight**0.5) * guessed])

    def _scatter(self) -> np.ndarray:
        """Σ W (x − μ)(x − μ)ᵀ, (d, d). Only its small terms change from round to round."""
        gram, (counts, sums) = self._known_gram, self._labels
        if self.pseudo_labels:
            classes, weights = self.pseudo_labels
            guessed = self._moments(self._pool, classes, self._settings.scatter_weight * weights)
            gram, counts, sums = self._whole_gram, counts + guessed.counts, sums + guessed.sums
        means = self._means + self._centre
        half = means.T @ (sums - counts[:, None] * means / 2)
        return gram - half - half.T

    @cached_property
    def _known_gram(self) -> np.ndarray:
        return self._gram(self._known)

    @cached_property
    def _whole_gram(self) -> np.ndarray:
        return self._known_gram + np.float32(self._settings.scatter_weight) * self._gram(self._pool)

    def _gram(self, rows: np.ndarray) -> np.ndarray:
        gram = np.zeros((len(self._origin),) * 2, np.float32)
        for part in chunks(len(rows), len(gram)):
            moved = self._rows(rows[part])
            gram += moved.T @ moved
        return gram

    def _rows(self, rows: np.ndarray) -> np.ndarray:
        """The features, moved near zero so that the scatter loses no digits in float32."""
        return self._data.features[rows] - self._origin


def _mean(rows: np.ndarray) -> np.ndarray:
    return rows.sum(axis=0) / np.float32(max(len(rows), 1))
