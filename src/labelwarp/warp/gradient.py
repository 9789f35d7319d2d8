"""The backward pass: implicit differentiation of the optimality condition (appendix B.2)."""

from typing import Any

import torch
from torch import Tensor

from labelwarp.warp.solver import Iterate, add_multiple, begin, line_search, solve, without_autocast
from labelwarp.warp.spaces import AnchorSpace, FeatureSpace, Space, inner


def conjugate_step(space: Space, signs: Tensor, last: Iterate, floor: Tensor) -> Iterate:
    direction = residual = space.gradient(last.shift, signs * last.margins)
    if last.gradient:
        # Polak and Ribière's ratio restarts a row that has stopped moving, where the usual one overflows.
        ratio = inner(residual, (residual[-1] - last.gradient[-1],)) / torch.maximum(last.slope, floor)
        direction = add_multiple(residual, ratio, last.direction)
    return line_search(space, last, signs, residual, direction, floor)


# One operator to the compiler: fusing these steps too would double the time to compile the layer.
@torch.library.custom_op("labelwarp::conjugate_gradients", mutates_args=())
def conjugate_gradients(
    parts: list[Tensor], signs: Tensor, target: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    """Solve (I + Kᵀ diag(mean + skew·signs) K) v = target, in the space whose tensors are `parts`.

    signs (batch, n), target (batch, d) -> v (batch, d), Kv (batch, n)
    """
    space = FeatureSpace(*parts) if len(parts) == len(FeatureSpace._fields) else AnchorSpace(*parts)
    with without_autocast(target.device):
        start, last, floor = begin(space, target)
        for _ in range(steps):
            last = conjugate_step(space, signs, last, floor)
        return space.leave(start, last.shift, last.margins), last.margins


@conjugate_gradients.register_fake
def _shapes(parts: list[Tensor], signs: Tensor, target: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    return target.new_empty(target.shape), signs.new_empty(signs.shape)


class ImplicitSolve(torch.autograd.Function):
    """Solves for u(h, anchors, mean, skew). `space` is built from the last three, outside autograd.

    Only u and its margins are kept, so memory does not grow with the steps.
    """

    @staticmethod
    def forward(
        ctx: Any, h: Tensor, anchors: Tensor, mean: Tensor, skew: Tensor, space: Space, steps: int
    ) -> Tensor:
        u, margins = solve(space, h, steps)
        ctx.save_for_backward(u, margins, mean, skew)
        ctx.parts, ctx.steps = [part for part in space if part is not None], steps
        return u

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("WarpLayer has no second derivative, so create_graph=True cannot be used.")
        u, margins, mean, skew = ctx.saved_tensors
        with without_autocast(u.device):
            signs = margins.sign()
            adjoint, adjoint_margins = conjugate_gradients(ctx.parts, signs, upstream, ctx.steps)
            for_anchors = None
            if ctx.needs_input_grad[1]:
                weights = mean + skew * signs
                for_anchors = -((weights * margins).T @ adjoint + (weights * adjoint_margins).T @ u)
            products = adjoint_margins * margins
            return adjoint, for_anchors, -products.sum(), -(signs * products).sum(), None, None
