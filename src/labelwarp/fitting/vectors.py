"""Small operations on rows of features."""

from collections.abc import Iterator

import numpy as np

from labelwarp.rows import rows_by_class

SHORTEST = 1e-12
"""Vectors are divided by their length or this, whichever is larger, so that zero stays zero."""

_VALUES_AT_ONCE = 8_000_000


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(SHORTEST)


def row_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(n, d), (n, d) -> (n,)."""
    return np.einsum("ij,ij->i", left, right)


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices of `rows` for which a (rows, width) matrix stays small."""
    step = max(1, _VALUES_AT_ONCE // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def class_means(features: np.ndarray, labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean features (count, d), zero for a class without a row, and numbers of rows (count,)."""
    sums, shots = np.zeros((count, features.shape[1])), np.bincount(labels, minlength=count)
    for label, rows in rows_by_class(labels, np.arange(len(labels))).items():
        sums[label] = features[rows].sum(axis=0, dtype=np.float64)
    return (sums / shots.clip(1)[:, None]).astype(np.float32), shots
