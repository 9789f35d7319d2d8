"""Certified errors: how far an output is from the exact solution of equation 12."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from labelwarp.warp.solver import begin, bfgs_step, constrain, unit_rows, warp
from labelwarp.warp.spaces import Space, decompose, dot, space_from_decomposition

REFERENCE_STEPS = (16, 64, 256)
REFERENCE_ERROR = 1e-8


class Reference(NamedTuple):
    """A float64 solution, and a proven limit on each row's distance from the exact one."""

    solution: Tensor  # (batch, d)
    radius: Tensor  # (batch,)

    def error_bound(self, output: Tensor) -> Tensor:
        """At least ‖output − exact‖ / ‖exact‖, by the triangle inequality. -> (batch,)"""
        distance = (output - self.solution).norm(dim=1) + self.radius
        least_norm = (self.solution.norm(dim=1) - self.radius).clamp_min(0)
        return torch.where(distance == 0, 0.0, distance / least_norm)


def tangential_gradient(r: Tensor, h: Tensor, anchors: Tensor, mean: Tensor, skew: Tensor) -> Tensor:
    """The norm of the objective's gradient at r, within the constraint's hyperplane. -> (batch,)"""
    margins = r @ anchors.T
    gradient = r + (mean * margins + skew * margins.abs()) @ anchors
    normal = torch.nn.functional.normalize(h, dim=1, eps=torch.finfo(h.dtype).tiny)
    return (gradient - dot(gradient, normal) * normal).norm(dim=1)


def reference(h: Tensor, anchors: Tensor, mean: Tensor, skew: Tensor) -> Reference:
    """Solve in float64 until strong convexity certifies the result: ‖r − exact‖ ≤ ‖gradient‖ / convexity."""
    h, anchors, mean, skew = h.double(), anchors.double(), mean.double(), skew.double()
    decomposition = decompose(anchors)
    space = space_from_decomposition(decomposition, mean, skew)
    weakest = decomposition.spectrum[0] if len(anchors) >= h.shape[1] else 0.0
    convexity = 1 + (mean - skew.abs()).clamp_min(0) * weakest
    solution, radius = torch.empty_like(h), h.new_empty(len(h))
    rows = torch.arange(len(h), device=h.device)
    for steps in REFERENCE_STEPS:
        r = warp(space, h[rows], steps)
        solution[rows], radius[rows] = r, tangential_gradient(r, h[rows], anchors, mean, skew) / convexity
        rows = rows[radius[rows] > REFERENCE_ERROR * r.norm(dim=1)]
        if not len(rows):
            break
    return Reference(solution, radius)


def outputs(space: Space, h: Tensor) -> Iterator[Tensor]:
    """What `warp` returns for 1, 2, 3, … steps, at the cost of one step each."""
    unit, size = unit_rows(h)
    start, last, floor = begin(space, unit)
    while True:
        last = bfgs_step(space, last, floor)
        yield constrain(space.leave(start, last.shift, last.margins), unit, size)
