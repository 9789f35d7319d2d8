"""The backward pass: implicit differentiation of the optimality condition (appendix B.2)."""

from typing import Any

import torch
from torch import Tensor

from labelwarp.warp.solver import add_multiple, line_search, noise_floor, solve, without_autocast
from labelwarp.warp.spaces import Space, inner


def conjugate_gradients(space: Space, signs: Tensor, target: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Solve (I + Kᵀ diag(mean + skew·signs) K) v = target, row by row. -> v (batch, d), Kv (batch, n)"""
    start, shift, margins = space.enter(target)
    floor = noise_floor(space, margins)
    last = None
    for _ in range(steps):
        direction = residual = space.gradient(shift, signs * margins)
        if last is not None:
            ratio = inner(residual, residual) / torch.maximum(last.slope, floor)
            direction = add_multiple(residual, ratio, last.direction)
        last = line_search(space, shift, margins, signs, residual, direction, floor)
        shift, margins = last.shift, last.margins
    return space.leave(start, shift, margins), margins


class ImplicitSolve(torch.autograd.Function):
    """u(h, anchors, mean, skew). `space` is built from the last three, outside autograd.

    Only u and its margins are kept, so memory does not grow with the steps.
    """

    @staticmethod
    def forward(
        ctx: Any, h: Tensor, anchors: Tensor, mean: Tensor, skew: Tensor, space: Space, steps: int
    ) -> Tensor:
        u, margins = solve(space, h, steps)
        ctx.save_for_backward(u, margins, mean, skew)
        ctx.space, ctx.steps = space, steps
        return u

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("WarpLayer has no second derivative. Differentiate layer.frozen() instead.")
        u, margins, mean, skew = ctx.saved_tensors
        with without_autocast(u.device):
            signs = margins.sign()
            adjoint, adjoint_margins = conjugate_gradients(ctx.space, signs, upstream, ctx.steps)
            for_anchors = None
            if ctx.needs_input_grad[1]:
                weights = mean + skew * signs
                for_anchors = -((weights * margins).T @ adjoint + (weights * adjoint_margins).T @ u)
            products = adjoint_margins * margins
            return adjoint, for_anchors, -products.sum(), -(signs * products).sum(), None, None
