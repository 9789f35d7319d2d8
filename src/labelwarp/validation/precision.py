"""Average precision, each image's part in it, and thresholds for several labels an image."""

import numpy as np

from labelwarp.taxonomy.label_relations import NOT_KNOWN


def average_precision(scores: np.ndarray, present: np.ndarray) -> tuple[float, np.ndarray]:
    """Find it for `scores` (n,), and its derivative by each image's weight (n,). Ties share a rank."""
    order = np.argsort(-scores, kind="stable")
    ranked, hits = -scores[order], present[order].astype(float)
    first, count = (np.searchsorted(ranked, ranked, side) for side in ("left", "right"))
    precisions = np.cumsum(hits)[count - 1] / count
    value = float(hits @ precisions / hits.sum())

    def from_here(terms: np.ndarray) -> np.ndarray:
        return np.cumsum(terms[::-1])[::-1][first]

    derivative = np.empty(len(scores))
    derivative[order] = hits * (precisions - value + from_here(hits / count)) - from_here(
        hits * precisions / count
    )
    return value, derivative / hits.sum()


def average_precisions(scores: np.ndarray, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each label's (labels,), NaN without a yes and a no, and a merit (n,) whose mean is their mean.

    The merits are the jackknife's pseudo-values. They stand where "right or wrong" does for one label, so
    that the same code finds gains and ranges.
    """
    values, derivatives = np.full(tags.shape[1], np.nan), np.zeros(len(tags))
    for label in np.flatnonzero((tags == 1).any(axis=0) & (tags == 0).any(axis=0)):
        known = tags[:, label] != NOT_KNOWN
        values[label], derivative = average_precision(scores[known, label], tags[known, label])
        derivatives[known] += derivative
    count = max(np.isfinite(values).sum(), 1)
    return values, (np.nansum(values) + len(tags) * derivatives) / count


def best_thresholds(probabilities: np.ndarray, limits: tuple[float, float] = (0.2, 0.5)) -> np.ndarray:
    """(labels,): where calibrated `probabilities` (n, labels) expect the best F1: at half of that F1."""
    ranked = -np.sort(-probabilities, axis=0)
    scores = 2 * ranked.cumsum(axis=0) / (np.arange(1, len(ranked) + 1)[:, None] + ranked.sum(axis=0))
    return (scores.max(axis=0) / 2).clip(*limits)
