"""The dual of the Crammer-Singer SVM, solved for a batch of episodes and differentiated implicitly.

    minimise ½ Σ_k a_k Q a_kᵀ − ⟨Y, A⟩    subject to    A ≤ C·Y,    Σ_k a_k = 0

A and Y are (ways, n), with one row a_k for each class. The classes are coupled by the equality alone, so
a Newton step costs ways + 1 factorisations of size n, where a general solver needs one of size ways·n.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from labelwarp.warp.solver import without_autocast

MAX_STEPS = 20
STEP_TO_BOUNDARY = 0.99
# Below the rounding unit, because a bound is told from a near miss only to the square root of the gap.
RELATIVE_GAP = {torch.float32: 1e-9, torch.float64: 1e-17}


class _Point(NamedTuple):
    """An iterate or a direction; each part is (episodes, ways, n)."""

    coefficients: Tensor
    slack: Tensor
    multipliers: Tensor


def invert(matrices: Tensor) -> Tensor:
    """Invert positive definite matrices, without the check that would wait for the GPU."""
    factor = torch.linalg.cholesky_ex(matrices.mT).L
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
    root = torch.linalg.solve_triangular(factor, identity, upper=False)
    return root.mT @ root


class _CoupledSystem:
    """x_k B_k + ν = b_k for each class k, with Σ_k x_k = total, given B_k⁻¹ (episodes, ways, n, n)."""

    def __init__(self, inverses: Tensor) -> None:
        self.inverses = inverses
        self.schur_inverse = invert(inverses.sum(dim=1))

    def solve(self, right_side: Tensor, total: Tensor | float = 0.0) -> Tensor:
        uncoupled = (right_side.unsqueeze(2) @ self.inverses).squeeze(2)
        coupling = (uncoupled.sum(dim=1, keepdim=True) - total) @ self.schur_inverse
        return uncoupled - (coupling.unsqueeze(1) @ self.inverses).squeeze(2)


def _mean(values: Tensor) -> Tensor:
    return values.mean(dim=(1, 2), keepdim=True)


def _start(gram: Tensor, labels: Tensor, cost: float) -> _Point:
    """A strictly feasible point of about the size of the solution without bounds."""
    centred = labels - 1 / len(labels)
    size = (centred @ invert(gram)).abs().amax(dim=(1, 2), keepdim=True).clamp(max=cost / 2)
    coefficients = size * centred
    slack = cost * labels - coefficients
    descent = labels - coefficients @ gram
    force = (descent - descent.mean(dim=1, keepdim=True)).abs().amax(dim=(1, 2), keepdim=True).clamp(min=1)
    return _Point(coefficients, slack, force * size / len(labels) / slack)


def _advance(point: _Point, direction: _Point, fraction: float) -> _Point:
    """Take a whole step, or `fraction` of the way to where a slack or a multiplier reaches zero."""
    shrinkage = -torch.minimum(direction.slack / point.slack, direction.multipliers / point.multipliers)
    length = 1 / (shrinkage.amax(dim=(1, 2), keepdim=True) / fraction).clamp(min=1)
    return _Point(
        *(torch.addcmul(part, length, change) for part, change in zip(point, direction, strict=True))
    )


def _mehrotra_step(gram: Tensor, labels: Tensor, point: _Point, smallest_gap: Tensor) -> _Point:
    """One predictor-corrector step of the primal-dual interior-point method."""
    coefficients, slack, multipliers = point
    system = _CoupledSystem(invert(torch.diag_embed(multipliers / slack).add_(gram.unsqueeze(1))))
    descent = labels - coefficients @ gram
    # Remove the present estimate of ν, so that the right side, and its rounding error, tend to zero.
    descent -= (descent - multipliers).mean(dim=1, keepdim=True)
    drift = coefficients.sum(dim=1, keepdim=True)

    def towards(products: Tensor) -> _Point:
        """The Newton direction that aims slack·multipliers at `products`."""
        change = system.solve(descent - products / slack, total=-drift)
        return _Point(change, -change, (products + multipliers * change) / slack - multipliers)

    predictor = towards(torch.zeros_like(slack))
    predicted = _advance(point, predictor, 1.0)
    gap = _mean(slack * multipliers)
    target = torch.maximum(gap * (_mean(predicted.slack * predicted.multipliers) / gap) ** 3, smallest_gap)
    return _advance(point, towards(target - predictor.slack * predictor.multipliers), STEP_TO_BOUNDARY)


def _interior_point(gram: Tensor, labels: Tensor, cost: float) -> _Point:
    point = _start(gram, labels, cost)
    for _ in range(MAX_STEPS):
        tolerance = RELATIVE_GAP[gram.dtype] * _mean(point.coefficients.abs())
        # Only a CPU can stop early for free. Elsewhere, solved episodes rest at the smallest gap.
        if gram.is_cpu and (_mean(point.slack * point.multipliers) <= tolerance).all():
            break
        point = _mehrotra_step(gram, labels, point, smallest_gap=tolerance / 100)
    return point


class _Solution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gram: Tensor, labels: Tensor, cost: float) -> Tensor:
        coefficients, slack, multipliers = _interior_point(gram, labels, cost)
        # Of each slack and its multiplier one vanishes; Q's diagonal puts them in the same units.
        free = slack * gram.diagonal(dim1=1, dim2=2).unsqueeze(1) > multipliers
        free.scatter_(1, slack.argmax(dim=1, keepdim=True), True)
        ctx.save_for_backward(gram, coefficients, free)
        return coefficients

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        """Coefficients at a bound stay there; the free ones keep a_k Q + ν = y_k and Σ_k a_k = 0."""
        gram, coefficients, free = ctx.saved_tensors
        with without_autocast(gram.device):
            both_free = free.unsqueeze(2) & free.unsqueeze(3)
            blocks = gram.unsqueeze(1) * both_free + torch.diag_embed(~free)
            adjoint = _CoupledSystem(invert(blocks) * both_free).solve(gradient)
            return -coefficients.mT @ adjoint, None, None


def solve_dual(gram: Tensor, labels: Tensor, cost: float) -> Tensor:
    """Solve for A (episodes, ways, n), differentiably in Q (episodes, n, n), given Y (ways, n) and C."""
    return _Solution.apply(gram, labels, cost)
