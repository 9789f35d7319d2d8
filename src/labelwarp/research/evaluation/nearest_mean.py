"""The plain baseline on features."""

from typing import NamedTuple

import numpy as np

from labelwarp.rows import class_means


class Labelled(NamedTuple):
    features: np.ndarray  # (n, d)
    labels: np.ndarray  # (n,)


def nearest_class_mean(features: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Minus the squared distances to the class means, (queries, classes)."""
    means, shots = class_means(features, labels, int(labels.max()) + 1)
    scores = 2 * queries @ means.T - (means**2).sum(axis=1) - (queries**2).sum(axis=1, keepdims=True)
    return np.where(shots > 0, scores, -np.inf)
