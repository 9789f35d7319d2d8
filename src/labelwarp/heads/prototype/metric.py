"""+W with equal hinges: equation 12 becomes u = (I + c̄KᵀK)⁻¹h, which whitens what varies within a class.

The anchors K are the features minus the means of their classes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from labelwarp.heads.base import Graph
from labelwarp.rows import SHORTEST
from labelwarp.taxonomy import Taxonomy

CENTRED, WARPED = "labelwarp.warp/h", "labelwarp.warp/u"


class Metric(ABC):
    """The warp before its rescaling."""

    @abstractmethod
    def __call__(self, h: np.ndarray) -> np.ndarray:
        """Centred features h (n, d) -> u(h) (n, d)."""

    @abstractmethod
    def write(self, graph: Graph) -> None:
        """Append the same as ONNX nodes, from `CENTRED` to `WARPED`."""


@dataclass(frozen=True)
class NoWarp(Metric):
    def __call__(self, h: np.ndarray) -> np.ndarray:
        return h

    def write(self, graph: Graph) -> None:
        graph.apply("Identity", CENTRED, output=WARPED)


@dataclass(frozen=True, eq=False)
class Whitening(Metric):
    lower: np.ndarray  # (d, d): the Cholesky factor of I + c̄KᵀK

    def __call__(self, h: np.ndarray) -> np.ndarray:
        return linalg.cho_solve((self.lower, True), h.T, check_finite=False).T

    def write(self, graph: Graph) -> None:
        inverse = self(np.eye(len(self.lower), dtype=np.float32))
        graph.apply("MatMul", CENTRED, graph.constant("whitening", inverse), output=WARPED)


@dataclass(frozen=True, eq=False)
class LowRankWhitening(Metric):
    """For fewer anchors than dimensions: u = h − (hBᵀ)B."""

    basis: np.ndarray  # B, (anchors, d)

    def __call__(self, h: np.ndarray) -> np.ndarray:
        return h - h @ self.basis.T @ self.basis

    def write(self, graph: Graph) -> None:
        basis = graph.constant("basis", self.basis)
        damped = graph.apply("MatMul", graph.apply("Gemm", CENTRED, basis, transB=1), basis)
        graph.apply("Sub", CENTRED, damped, output=WARPED)


@dataclass(frozen=True, eq=False)
class Hinged(Metric):
    """Equation 12 with unequal hinges, as the paper has it. It loads torch, for the layer's unrolled BFGS."""

    anchors: np.ndarray  # K, (anchors, d)
    mean: float  # c̄
    skew: float  # κ, half the difference between the two hinges' coefficients

    @cached_property
    def _module(self) -> Any:
        from labelwarp.heads.prototype.hinged import HingedWarp

        return HingedWarp(self.anchors, self.mean, self.skew)

    def __call__(self, h: np.ndarray) -> np.ndarray:
        return self._module.warp(h)

    def write(self, graph: Graph) -> None:
        graph.add_module(self._module, self.anchors.shape[1])


def hinged(anchors: np.ndarray, worth: float, taxonomy: Taxonomy, strength: float) -> Hinged:
    """The taxonomy gives the ratio of the two hinges."""
    from labelwarp.heads.prototype.hinged import hinge_skew

    mean = coefficient(strength, min(worth, len(anchors)), anchors.shape[1], float(np.square(anchors).sum()))
    return Hinged(anchors, mean, mean * hinge_skew(taxonomy))


def is_low_rank(anchors: int, width: int) -> bool:
    """Whether the anchors are few enough to serve better than their scatter."""
    return anchors < 0.6 * width


def coefficient(strength: float, anchors: float, width: int, trace: float) -> float:
    """c̄, such that c̄KᵀK has the mean eigenvalue strength · min(1, anchors / width)."""
    return strength * min(anchors, width) / trace if trace > SHORTEST else 0.0


def from_scatter(scatter: np.ndarray, anchors: float, strength: float) -> Whitening:
    """Whiten by `scatter`, which is KᵀK, (d, d)."""
    system = scatter * np.float32(coefficient(strength, anchors, len(scatter), float(np.trace(scatter))))
    system[np.diag_indices_from(system)] += 1
    return Whitening(linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False))


def from_anchors(anchors: np.ndarray, worth: float, strength: float) -> Whitening | LowRankWhitening:
    """Whiten by the `anchors` K, solving in the smaller of the two spaces, by Woodbury's identity.

    They are `worth` so many whole anchors.
    """
    count, width = anchors.shape
    if count >= width:
        return from_scatter(anchors.T @ anchors, worth, strength)
    scaled = anchors * np.float32(
        np.sqrt(coefficient(strength, worth, width, float(np.square(anchors).sum())))
    )
    lower = linalg.cholesky(np.eye(count, dtype=np.float32) + scaled @ scaled.T, lower=True)
    return LowRankWhitening(linalg.solve_triangular(lower, scaled, lower=True))
