"""A range for balanced accuracy on new photos, over all classes, from held-out labels.

A held-out label is right with the probability f(k)ᵀβ + u_class, where k is how many labels its class has
left. The curve f carries the result from k to the labels that each class really has, none included, and u
lets a class with few labels borrow from the others.
"""

import math

import numpy as np

from labelwarp.fitting.folds import Folds
from labelwarp.fitting.scores import Estimate

_DEVIATIONS = 1.645  # 90% of a normal distribution
_BETWEEN_CLASSES = 0.25  # the share of the variance of one answer that is its class's
_SHARED_TRAINING = 1.2  # folds share most of their labels, so their mistakes are not independent
WIDEST = 0.4
_USEFUL_HALF_WIDTH = 0.08
_FEWEST_CELLS = 6


def estimate_accuracy(right: np.ndarray, folds: Folds, drift: float) -> Estimate | None:
    """None where the labels cannot tell."""
    if len(np.unique(folds.cell[folds.left > 0])) < _FEWEST_CELLS:
        return None
    mean, variance = _posterior(right, folds)
    rate = _smoothed_rate(right, folds)
    low, high = wilson(mean, rate * (1 - rate) / (_SHARED_TRAINING * variance))
    low = max(mean - math.hypot(mean - low, drift), 0)
    return Estimate(round(100 * float(low), 1), round(100 * float(high), 1)) if high - low <= WIDEST else None


def labels_wanted(folds: Folds | None, classes: int) -> int:
    """About how many more labels, on photos unlike the present ones, would give a useful range."""
    cells = np.zeros(classes) if folds is None else folds.cells_per_class
    for_precision = 0.2 * (_DEVIATIONS / _USEFUL_HALF_WIDTH) ** 2  # at an accuracy near 75%
    each = max(2, math.ceil(for_precision / classes))
    return int((each - cells).clip(0).sum())


def wilson(rate: float, count: float) -> tuple[float, float]:
    square = _DEVIATIONS**2 / count
    middle, half = rate + square / 2, math.sqrt(square * rate * (1 - rate) + square**2 / 4)
    return (middle - half) / (1 + square), (middle + half) / (1 + square)


def _curve(shots: np.ndarray) -> np.ndarray:
    """f(k), (n, 3): a level, a loss that fades with the labels, and a further one without any."""
    return np.stack([np.ones(len(shots)), 1 / (1 + shots.clip(1)), shots == 0], axis=1)


def _smoothed_rate(right: np.ndarray, folds: Folds) -> float:
    cells = folds.cells_per_class
    return float((cells @ folds.class_means(right) + 1) / (cells.sum() + 2))


def _posterior(right: np.ndarray, folds: Folds) -> tuple[float, float]:
    """The mean and the variance of the mean over classes, by generalised least squares."""
    rate, cells, observed = _smoothed_rate(right, folds), folds.cells_per_class, folds.class_means(right)
    between, within = rate * (1 - rate) * np.array([_BETWEEN_CLASSES, 1 - _BETWEEN_CLASSES])
    tested = np.stack([folds.class_means(column) for column in _curve(folds.left).T], axis=1)
    precisions = cells / (cells * between + within)

    # Expected beforehand: most errors fade with more labels, and having none costs 30 points.
    all_fade = -(1 - rate) / np.average(tested[:, 1], weights=cells)
    expected, prior = np.array([rate, 0.6 * all_fade, -0.3]), np.array([1.0, 0.4 * all_fade, 0.3]) ** -2
    covariance = np.linalg.inv(np.diag(prior) + tested.T @ (precisions[:, None] * tested))
    beta = covariance @ (prior * expected + tested.T @ (precisions * observed))

    own = between * precisions  # how far each class's own labels are believed
    by_class = (_curve(folds.shots) @ beta + own * (observed - tested @ beta)).clip(0, None)
    exposure = (_curve(folds.shots) - own[:, None] * tested).mean(axis=0)
    variance = exposure @ covariance @ exposure + between * (1 - own).sum() / len(cells) ** 2
    return min(float(by_class.mean()), 1.0), float(variance)
