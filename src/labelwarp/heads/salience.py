"""A photo's details: the patches that are unusual for its data set, as one vector that any head can take.

A small fault barely moves a photo's features, but its patches lie far from those of most photos. With p a
patch, and μ and Σ the mean and covariance of the data set's patches,

    salience = (p − μ)ᵀ (Σ + ridge)⁻¹ (p − μ)

The details are the mean of the patches, weighted by a power of their salience, and then the logarithms of
some quantiles of the salience. So they say what is unusual, and how much. No label is used.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.special import softmax

from labelwarp.heads.base import Graph
from labelwarp.rows import SHORTEST, row_dots


@dataclass(frozen=True)
class SalienceSettings:
    """The statistical constants of the details."""

    sample: int = 64  # photos that give the mean and the covariance
    ridge: float = 1.0  # in mean eigenvalues of the covariance
    power: float = 8.0
    # From the most salient patch down, as shares of all. With 256 patches, the first three are neighbours.
    ranks: tuple[float, ...] = (0, 0.004, 0.012, 0.03, 0.06, 0.125, 0.25, 0.5, 0.75, 0.875, 0.999)


class PatchMoments(NamedTuple):
    patches: int
    total: np.ndarray  # Σp, (d,)
    products: np.ndarray  # Σppᵀ, (d, d)

    @classmethod
    def of(cls, patches: np.ndarray) -> Self:
        """Sum patches (…, d)."""
        rows = patches.reshape(-1, patches.shape[-1])
        return cls(len(rows), rows.sum(axis=0, dtype=np.float64), (rows.T @ rows).astype(np.float64))

    def without(self, patches: np.ndarray) -> "PatchMoments":
        own = self.of(patches)
        return PatchMoments(self.patches - own.patches, self.total - own.total, self.products - own.products)


@dataclass(frozen=True, eq=False)
class Salience:
    centre: np.ndarray  # μ, (d,)
    whitening: np.ndarray  # (d, d), with whitening @ whitening.T = (Σ + ridge)⁻¹
    power: float
    places: np.ndarray  # (q,): of the quantiles among a photo's patches, from the most salient down
    shift: np.ndarray | float = 0.0  # (d + q,): is taken from the details

    @classmethod
    def fit(cls, moments: PatchMoments, patches_a_photo: int, settings: SalienceSettings) -> Self:
        centre = moments.total / moments.patches
        covariance = moments.products / moments.patches - np.outer(centre, centre)
        covariance[np.diag_indices_from(covariance)] += settings.ridge * covariance.diagonal().mean() + 1e-4
        inverse, _ = linalg.lapack.dtrtri(linalg.cholesky(covariance))
        places = (np.array(settings.ranks) * patches_a_photo).astype(np.int64)
        return cls(centre.astype(np.float32), inverse.astype(np.float32), settings.power, places)

    def details(self, patches: np.ndarray) -> np.ndarray:
        """One photo's patches (p, d) -> (d + q,)."""
        logs = self._logs(patches)
        return np.r_[softmax(self.power * logs) @ patches, np.sort(logs)[::-1][self.places]] - self.shift

    def evidence(self, patches: np.ndarray) -> np.ndarray:
        """(p, d) -> (p,): each patch's weight in the details, over the largest."""
        logs = self._logs(patches)
        return np.exp(self.power * (logs - logs.max()))

    def _logs(self, patches: np.ndarray) -> np.ndarray:
        whitened = (patches - self.centre) @ self.whitening
        return np.log(row_dots(whitened, whitened) + np.float32(SHORTEST))

    def write(self, graph: Graph, patches: str, output: str) -> str:
        """Append `details` as ONNX nodes, for patches (N, p, d). Return the name of the `evidence`."""
        apply, constant = graph.apply, graph.constant
        centred = apply("Sub", patches, constant("centre", self.centre))
        whitened = apply("MatMul", centred, constant("whitening", self.whitening))
        squares = apply("ReduceSumSquare", whitened, constant("last_axis", [2], np.int64), keepdims=0)
        logs = apply("Log", apply("Add", squares, constant("least", SHORTEST)))
        weights = apply("Softmax", apply("Mul", logs, constant("power", self.power)), axis=1)
        second = constant("second_axis", [1], np.int64)
        pooled = apply("Squeeze", apply("MatMul", apply("Unsqueeze", weights, second), patches), second)
        ranked = graph.largest(logs, int(self.places.max()) + 1)
        quantiles = apply("Gather", ranked, constant("places", self.places, np.int64), axis=1)
        apply("Sub", apply("Concat", pooled, quantiles, axis=1), constant("shift", self.shift), output=output)
        return apply("Div", weights, graph.reduce("ReduceMax", weights))
