"""The classifier's mathematics: cosine similarity to class prototypes in whitened feature space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from labelwarp.rows import rows_by_class
from labelwarp.taxonomy import Taxonomy, TaxonomyPrior
from labelwarp.taxonomy.prior import prior_weight

SHORTEST = 1e-12
"""Vectors are divided by their length or this, whichever is larger, so that zero stays zero."""

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Tuning:
    """What tuning chooses. The defaults are a plain cosine classifier."""

    shrinkage: float = 1.0
    """How far the within-class covariance is blended into a sphere; at 1 nothing is whitened."""
    strength: float = 0.0
    """σ of +T."""
    correction: float = 0.0
    """A class of k images gains correction/√k in score."""
    correction_with_prior: float = 0.0
    """The same for the classes that +T moves."""
    temperature: float = 1.0
    unlike_below: float | None = None
    """An image whose familiarity is lower is unlike any class."""


class Labelled(NamedTuple):
    features: np.ndarray  # (n, d)
    labels: np.ndarray  # (n,)


class Prior(NamedTuple):
    """What the common classes say about each class. An infinite variance says nothing."""

    mean: np.ndarray  # (classes, d)
    variance: np.ndarray  # (classes,)

    @classmethod
    def of_rare_classes(
        cls, taxonomy: Taxonomy | None, nodes: Sequence[str | None], means: np.ndarray, common: np.ndarray
    ) -> Self:
        prior = cls(np.zeros_like(means), np.full(len(means), np.inf))
        placed = {row: node for row, node in enumerate(nodes) if node is not None}
        known = {node: means[row] for row, node in placed.items() if common[row]}
        rare = {row: node for row, node in placed.items() if not common[row]}
        if taxonomy is not None and known and rare:
            mean, variance = TaxonomyPrior(taxonomy, known).posterior(list(rare.values()))
            prior.mean[list(rare)], prior.variance[list(rare)] = mean, variance
        return prior

    def shrink(self, means: np.ndarray, shots: np.ndarray, strength: float) -> np.ndarray:
        """+T: (1 − w)·mean + w·P, shape (classes, d)."""
        weight = prior_weight(self.variance, shots, strength)[:, None]
        return (means + weight * (self.mean - means)).astype(means.dtype)

    def offsets(self, shots: np.ndarray, settings: Tuning) -> np.ndarray:
        """(classes,). Noise turns a mean of few images away from every query; this makes up for it."""
        correction = np.where(np.isfinite(self.variance), settings.correction_with_prior, settings.correction)
        return (correction / np.sqrt(shots)).astype(np.float32)


class Spread(NamedTuple):
    """The eigendecomposition of the within-class covariance, scaled to a mean variance of one."""

    variances: np.ndarray  # (d,)
    axes: np.ndarray  # (d, d)

    @classmethod
    def within_classes(cls, features: np.ndarray, labels: np.ndarray, means: np.ndarray) -> Self:
        scatter = np.zeros((features.shape[1],) * 2)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            deviations = features[rows] - means[labels[rows]]
            scatter += deviations.T @ deviations
        variances, axes = np.linalg.eigh(scatter)
        return cls(variances.clip(0) / max(variances.mean(), SHORTEST), axes.astype(np.float32))

    def scales(self, shrinkage: float) -> np.ndarray:
        """(d,): what whitening multiplies each axis by, for the covariance (1 − γ)Σ + γI."""
        return (((1 - shrinkage) * self.variances + shrinkage) ** -0.5).astype(np.float32)


def class_means(features: np.ndarray, labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean features (count, d) and numbers of images (count,)."""
    sums = np.zeros((count, features.shape[1]))
    shots = np.bincount(labels, minlength=count)
    for label, rows in rows_by_class(labels, np.arange(len(labels))).items():
        sums[label] = features[rows].sum(axis=0, dtype=np.float64)
    return (sums / shots.clip(1)[:, None]).astype(np.float32), shots


def nearest_class_mean(features: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """The plain baseline: minus the squared distances to the class means, (queries, classes)."""
    means, shots = class_means(features, labels, int(labels.max()) + 1)
    scores = 2 * queries @ means.T - (means**2).sum(axis=1) - (queries**2).sum(axis=1, keepdims=True)
    return np.where(shots > 0, scores, -np.inf)


def familiarity(features: np.ndarray, means: np.ndarray) -> np.ndarray:
    """(n,): the cosine to the nearest class mean.

    Not centred or whitened: what known images share separates no classes, but gives strangers away.
    """
    return (unit(features) @ unit(means).T).max(axis=1)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(SHORTEST)
