"""Small operations on rows of features."""

from collections.abc import Iterator

import numpy as np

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
