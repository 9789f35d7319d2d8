"""Small operations on the rows of arrays: grouping them, choosing some, and their lengths and means."""

from collections.abc import Iterable, Iterator

import numpy as np

COMMON = 10
"""A class with this many images is common: it informs the prior, and is not moved by it."""
SHORTEST = 1e-12
"""Vectors are divided by their length or this, whichever is larger, so that zero stays zero."""

_VALUES_AT_ONCE = 8_000_000


def rows_by_class(labels: np.ndarray, rows: np.ndarray) -> dict[int, np.ndarray]:
    """Group `rows` by label, keeping their order within each class."""
    ordered = rows[np.argsort(labels[rows], kind="stable")]
    classes, starts = np.unique(labels[ordered], return_index=True)
    return dict(zip(classes.tolist(), np.split(ordered, starts[1:]), strict=False))


def joined(groups: Iterable[np.ndarray]) -> np.ndarray:
    return np.sort(np.concatenate([np.empty(0, np.int64), *groups]))


def spread(rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` evenly spaced rows. Rows are sorted by class, so they cover the classes."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows)), dtype=int)]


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
