"""Coordinates in which equation 12 is well conditioned.

With anchors K (n, d) and margins t = Ku, the unconstrained form of equation 12 is solved by

    (I + mean·KᵀK) u + skew·Kᵀ|t| = h.

Both spaces absorb the linear part, P = I + mean·KᵀK, and describe u by its shift from P⁻¹h.
"""

from typing import NamedTuple

import torch
from torch import Tensor

Vector = tuple[Tensor, ...]
"""A batch of directions: (z,) in feature space, and (w, Gw) in anchor space, so `inner` needs no product."""


def dot(left: Tensor, right: Tensor) -> Tensor:
    """Return the rows' inner products: (batch, k), (batch, k) -> (batch, 1)."""
    return (left * right).sum(dim=1, keepdim=True)


def inner(left: Vector, right: Vector) -> Tensor:
    """The inner product that P defines, in either space. -> (batch, 1)"""
    return dot(left[0], right[-1])


class FeatureSpace(NamedTuple):
    """For n ≥ d: u = Mz, where MᵀPM = I. A step costs two (n, d) products."""

    skew: Tensor  # ()
    whitening: Tensor  # M, (d, d)
    whitened: Tensor  # A = KM, (n, d)

    def enter(self, h: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """At u = P⁻¹h: what `leave` needs of h, a zero shift, and the margins."""
        start = h @ self.whitening
        return start, torch.zeros_like(start), start @ self.whitened.T

    def gradient(self, shift: Tensor, magnitudes: Tensor) -> Vector:
        return (torch.addcmul(shift, self.skew, magnitudes @ self.whitened),)

    def margins(self, direction: Vector) -> Tensor:
        return direction[0] @ self.whitened.T

    def leave(self, start: Tensor, shift: Tensor, margins: Tensor) -> Tensor:
        return (start + shift) @ self.whitening.T


class AnchorSpace(NamedTuple):
    """For n < d: u = P⁻¹(h + Kᵀw), with N = (I + mean·KKᵀ)⁻¹. A step costs one (n, n) product."""

    skew: Tensor  # ()
    mean: Tensor  # ()
    anchors: Tensor  # K, (n, d)
    gram: Tensor  # G = KKᵀN, (n, n)
    reach: Tensor  # (d, n); reach @ mix = KᵀN
    mix: Tensor | None = None  # (n, n), unless it is already multiplied into `reach`

    def enter(self, h: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        margins = h @ self.reach if self.mix is None else h @ self.reach @ self.mix
        return h, torch.zeros_like(margins), margins

    def gradient(self, shift: Tensor, magnitudes: Tensor) -> Vector:
        weights = torch.addcmul(shift, self.skew, magnitudes)
        return weights, weights @ self.gram

    def margins(self, direction: Vector) -> Tensor:
        return direction[1]

    def leave(self, start: Tensor, shift: Tensor, margins: Tensor) -> Tensor:
        # Pu = h + Kᵀw holds at every iterate, so this form does not amplify the solver's error.
        return torch.addmm(start, torch.addcmul(shift, -self.mean, margins), self.anchors)


Space = FeatureSpace | AnchorSpace


class Decomposition(NamedTuple):
    """The eigendecomposition of the smaller of KᵀK and KKᵀ. It serves every S and every δ."""

    anchors: Tensor  # K, (n, d)
    spectrum: Tensor  # (rank,), with rank = min(n, d)
    basis: Tensor  # (rank, rank), eigenvectors in columns
    projected: Tensor  # K @ basis, (n, d), if n ≥ d; else Kᵀ @ basis, (d, n)


def _tall(anchors: Tensor) -> Tensor:
    """K or Kᵀ, whichever has more rows, in float64: a Gram matrix squares the condition number."""
    count, dim = anchors.shape
    return anchors.double() if count >= dim else anchors.double().T


def decompose(anchors: Tensor) -> Decomposition:
    """Decompose the anchors in float64, and return the parts in the anchors' own type."""
    tall = _tall(anchors.detach())
    spectrum, basis = torch.linalg.eigh(tall.T @ tall)
    parts = (spectrum.clamp_min(0), basis, tall @ basis)
    return Decomposition(anchors, *(part.to(anchors.dtype).contiguous() for part in parts))


def space_from_decomposition(decomposition: Decomposition, mean: Tensor, skew: Tensor) -> Space:
    """The space for anchors that stand while the coefficients move."""
    anchors, spectrum, basis, projected = decomposition
    damping = 1 / (1 + mean * spectrum)
    if anchors.shape[0] >= anchors.shape[1]:
        return FeatureSpace(skew, basis * damping.sqrt(), projected * damping.sqrt())
    damped = basis * damping
    return AnchorSpace(skew, mean, anchors, (damped * spectrum) @ basis.T, projected, damped.T)


def space_from_anchors(anchors: Tensor, mean: Tensor, skew: Tensor) -> Space:
    """The space for anchors used once. Cholesky is cheaper than `decompose` and never waits for the host."""
    tall = _tall(anchors)
    gram = tall.T @ tall
    identity = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    # The size of the Gram matrix's rounding error: without it, huge repeated anchors have no factor.
    rounding = 4 * torch.finfo(gram.dtype).eps * gram.diagonal().sum()
    lower, _ = torch.linalg.cholesky_ex(identity + mean * (gram + rounding * identity))
    whitening = torch.linalg.solve_triangular(lower, identity, upper=False).T
    if anchors.shape[0] >= anchors.shape[1]:
        return FeatureSpace(skew, whitening.to(anchors.dtype), (tall @ whitening).to(anchors.dtype))
    inverse = whitening @ whitening.T
    return AnchorSpace(
        skew, mean, anchors, (gram @ inverse).to(anchors.dtype), (tall @ inverse).to(anchors.dtype)
    )
