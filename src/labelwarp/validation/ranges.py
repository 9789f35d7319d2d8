"""A range for balanced accuracy on new photos, over all classes, from held-out labels.

A held-out label is right with the probability f(k)ᵀβ + u_class, where k is how many labels its class has
left. The curve f carries the result from k to the labels that each class really has, none included, and u
lets a class with few labels borrow from the others.
"""

import math
from dataclasses import dataclass

import numpy as np

from labelwarp.validation.evaluation import Estimate
from labelwarp.validation.folds import Folds


@dataclass(frozen=True)
class RangeSettings:
    """The statistical constants of the range. Accuracies are shares of one."""

    # 90% of a normal distribution, with 2% below: a range that is too high does more harm than a low one.
    deviations: tuple[float, float] = (2.05, 1.41)
    # Photos that all look alike to the encoder differ mostly by light and batch, which labels share. Their
    # held-out accuracy is too high by about this many standard errors.
    optimism: float = 0.5
    between_classes: float = 0.25  # the share of the variance of one answer that is its class's
    shared_training: float = 1.2  # times the variance: folds share labels, so mistakes are not independent
    drift: float = 0.06  # a further error of the lower end: labels gathered together are more alike
    drift_without_text: float = 0.15  # an encoder that learnt without text likens photos of one scene more
    fading: tuple[float, float] = (
        0.6,
        0.4,
    )  # the prior share of errors that more labels cure, and its spread
    no_label_loss: tuple[float, float] = (0.3, 0.3)  # the prior cost of having no label, and its spread
    by_name: tuple[float, float] = (0.2, 0.95)  # the average precision of a label without an example
    more_labels: float = 0.15  # the share of lost precision that the labels of the last fold cure
    widest: float = 0.4  # a wider range is not stated
    fewest_cells: int = 6  # nor one from fewer independent labels
    useful_half_width: float = 0.085  # what `labels_wanted` aims at
    usual_variance: float = 0.2  # of one answer, at an accuracy near 75%


def estimate_accuracy(
    right: np.ndarray,
    folds: Folds,
    drift: float = RangeSettings.drift,
    variety: float = 1.0,
    settings: RangeSettings = RangeSettings(),
) -> Estimate | None:
    """Find the range from which held-out labels were `right`. None where they cannot tell."""
    if len(np.unique(folds.cell[folds.left > 0])) < settings.fewest_cells:
        return None
    cells = folds.cells_per_class
    rate = float((cells @ folds.class_means(right) + 1) / (cells.sum() + 2))
    mean, variance = _posterior(right, rate, folds, settings)
    count, shift = (
        rate * (1 - rate) / (settings.shared_training * variance),
        settings.optimism * (1 - variety),
    )
    below, above = settings.deviations
    low, high = wilson(mean, count, below + shift)[0], wilson(mean, count, above - shift)[1]
    low = max(mean - math.hypot(mean - low, drift), 0)
    if high - low > settings.widest:
        return None
    return Estimate(round(100 * float(low), 1), round(100 * float(high), 1))


def estimate_precision(
    merits: np.ndarray, folds: Folds, untested: float, drift: float, settings: RangeSettings = RangeSettings()
) -> Estimate | None:
    """Find the range for mean average precision. The share `untested` of the labels has no example."""
    mean, count = float(np.clip(merits.mean(), 0.01, 0.99)), folds.independent(folds.weights)
    if count < settings.fewest_cells:
        return None
    spread = np.square(np.bincount(folds.cell, folds.weights * (merits - mean))).sum()
    trials = mean * (1 - mean) / (settings.shared_training * spread + count**-2)
    low, high = (wilson(mean, trials, each)[side] for side, each in enumerate(settings.deviations))
    low, high = mean - math.hypot(mean - low, drift), high + settings.more_labels * (1 - mean)
    low, high = (1 - untested) * np.clip([low, high], 0, 1) + untested * np.array(settings.by_name)
    return (
        Estimate(round(100 * float(low), 1), round(100 * float(high), 1))
        if high - low <= settings.widest
        else None
    )


def labels_wanted(folds: Folds | None, classes: int, settings: RangeSettings = RangeSettings()) -> int:
    """About how many more labels, on photos unlike the present ones, would give a useful range."""
    cells = np.zeros(classes) if folds is None else folds.cells_per_class[:classes]
    for_precision = settings.usual_variance * (sum(settings.deviations) / 2 / settings.useful_half_width) ** 2
    each = max(2, math.ceil(for_precision / classes))
    return int((each - cells).clip(0).sum())


def wilson(rate: float, count: float, deviations: float) -> tuple[float, float]:
    """Wilson's interval. SciPy's takes only whole counts."""
    square = deviations**2 / count
    middle, half = rate + square / 2, math.sqrt(square * rate * (1 - rate) + square**2 / 4)
    return (middle - half) / (1 + square), (middle + half) / (1 + square)


def _curve(shots: np.ndarray) -> np.ndarray:
    """f(k), (n, 3): a level, a loss that fades with the labels, and a further one without any."""
    return np.stack([np.ones(len(shots)), 1 / (1 + shots.clip(1)), shots == 0], axis=1)


def _posterior(right: np.ndarray, rate: float, folds: Folds, settings: RangeSettings) -> tuple[float, float]:
    """The mean and the variance of the mean over classes, by generalised least squares."""
    cells, observed = folds.cells_per_class, folds.class_means(right)
    between, within = rate * (1 - rate) * np.array([settings.between_classes, 1 - settings.between_classes])
    tested = np.stack([folds.class_means(column) for column in _curve(folds.left).T], axis=1)
    precisions = cells / (cells * between + within)

    all_fade = -(1 - rate) / np.average(tested[:, 1], weights=cells)
    beliefs = [(rate, 1.0), np.multiply(settings.fading, all_fade), np.negative(settings.no_label_loss)]
    expected, spreads = np.array(beliefs).T
    prior = spreads**-2
    covariance = np.linalg.inv(np.diag(prior) + tested.T @ (precisions[:, None] * tested))
    beta = covariance @ (prior * expected + tested.T @ (precisions * observed))

    own = between * precisions  # how far each class's own labels are believed
    by_class = (_curve(folds.shots) @ beta + own * (observed - tested @ beta)).clip(0, None)
    exposure = (_curve(folds.shots) - own[:, None] * tested).mean(axis=0)
    variance = exposure @ covariance @ exposure + between * (1 - own).sum() / len(cells) ** 2
    return min(float(by_class.mean()), 1.0), float(variance)
