"""Grouping and choosing the rows of a labelled array."""

from collections.abc import Iterable

import numpy as np

COMMON = 10
"""A class with this many images is common: it informs the prior, and is not moved by it."""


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
