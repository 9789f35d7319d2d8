"""+W with equal hinges: equation 12 becomes u = (I + c̄KᵀK)⁻¹h, which whitens what varies within a class.

The anchors K are the features minus the means of their classes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from labelwarp.fitting.vectors import SHORTEST

Metric = Callable[[np.ndarray], np.ndarray]
"""The warp before its rescaling: centred features h (n, d) -> u(h) (n, d)."""


def no_warp(h: np.ndarray) -> np.ndarray:
    return h


@dataclass(frozen=True, eq=False)
class Whitening:
    """From the Cholesky factor of I + c̄KᵀK."""

    lower: np.ndarray  # (d, d)

    def __call__(self, h: np.ndarray) -> np.ndarray:
        return linalg.cho_solve((self.lower, True), h.T, check_finite=False).T


@dataclass(frozen=True, eq=False)
class LowRankWhitening:
    """For fewer anchors than dimensions: u = h − (hBᵀ)B."""

    basis: np.ndarray  # B, (anchors, d)

    def __call__(self, h: np.ndarray) -> np.ndarray:
        return h - h @ self.basis.T @ self.basis


def is_low_rank(anchors: int, width: int) -> bool:
    """Whether the anchors are few enough to serve better than their scatter."""
    return anchors < 0.6 * width


def coefficient(strength: float, anchors: float, width: int, trace: float) -> float:
    """c̄, such that c̄KᵀK has the mean eigenvalue strength · min(1, anchors / width)."""
    return strength * min(anchors, width) / trace if trace > SHORTEST else 0.0


def from_scatter(scatter: np.ndarray, anchors: float, strength: float) -> Whitening:
    """`scatter` is KᵀK, (d, d)."""
    system = scatter * np.float32(coefficient(strength, anchors, len(scatter), float(np.trace(scatter))))
    system[np.diag_indices_from(system)] += 1
    return Whitening(linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False))


def from_anchors(anchors: np.ndarray, strength: float) -> Whitening | LowRankWhitening:
    """Solved in the smaller of the two spaces, by Woodbury's identity."""
    count, width = anchors.shape
    if count >= width:
        return from_scatter(anchors.T @ anchors, count, strength)
    scaled = anchors * np.float32(
        np.sqrt(coefficient(strength, count, width, float(np.square(anchors).sum())))
    )
    lower = linalg.cholesky(np.eye(count, dtype=np.float32) + scaled @ scaled.T, lower=True)
    return LowRankWhitening(linalg.solve_triangular(lower, scaled, lower=True))
