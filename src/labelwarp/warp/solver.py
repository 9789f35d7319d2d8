"""The forward solve: unrolled BFGS with a memory of one step. No branch depends on a value."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn

from labelwarp.warp.spaces import AnchorSpace, Space, Vector, dot, inner

# A converged row's slope and curvature are rounding noise, and so is their ratio.
LONGEST_STEP = 64.0


class Iterate(NamedTuple):
    """Where a step ended, and what the next one remembers of it."""

    shift: Tensor  # (batch, d) or (batch, n)
    margins: Tensor  # (batch, n)
    gradient: Vector  # where the step began; empty before the first
    direction: Vector  # uphill, so `length` is negative
    slope: Tensor  # ⟨gradient, direction⟩, (batch, 1)
    length: Tensor  # (batch, 1)


def without_autocast(device: torch.device) -> AbstractContextManager[object]:
    """Switch autocast off: the solve needs float32 even when the network runs in half precision."""
    # Up to torch 2.11, `is_exporting` is true under torch.compile too.
    exporting = torch.compiler.is_exporting() and not torch.compiler.is_dynamo_compiling()
    if device.type == "meta" or exporting:
        return nullcontext()
    return torch.autocast(device.type, enabled=False)


def begin(space: Space, h: Tensor) -> tuple[Tensor, Iterate, Tensor]:
    """Start a solve. Returns what `space.leave` needs of h, the iterate u = P⁻¹h, and the noise floor.

    The floor (batch, 1) is the squared gradient norm that rounding alone produces. It guards every division.
    """
    start, shift, margins = space.enter(h)
    precision = torch.finfo(margins.dtype)
    floor = (dot(margins, margins) * (precision.eps**2 * space.skew.abs())).clamp_min(precision.tiny)
    return start, Iterate(shift, margins, gradient=(), direction=(), slope=floor, length=floor), floor


def line_search(
    space: Space, last: Iterate, signs: Tensor, gradient: Vector, direction: Vector, floor: Tensor
) -> Iterate:
    """Go to the minimum along `direction` of the quadratic piece that `signs` selects.

    The margins are updated from the same product that gives the curvature, so the search costs no other.
    """
    change = space.margins(direction)
    slope = inner(direction, gradient)
    curvature = torch.addcmul(inner(direction, direction), space.skew, dot(signs * change, change))
    length = (-slope / torch.maximum(curvature, floor)).clamp(-LONGEST_STEP, 0.0)
    shift = torch.addcmul(last.shift, length, direction[0])
    return Iterate(shift, torch.addcmul(last.margins, length, change), gradient, direction, slope, length)


def add_multiple(base: Vector, factor: Tensor, other: Vector) -> Vector:
    return tuple(torch.addcmul(part, factor, added) for part, added in zip(base, other, strict=True))


def bfgs_direction(gradient: Vector, last: Iterate, floor: Tensor) -> Vector:
    """The two-loop recursion for one pair, s = length·direction and y = the gradient's change."""
    change = tuple(now - before for now, before in zip(gradient, last.gradient, strict=True))
    slope_left = inner(last.direction, gradient)
    slope_lost = last.slope - slope_left
    # A pair without curvature is rounding noise. Forget it, or the direction's length squares each step.
    slope_lost = torch.where(slope_lost > floor, slope_lost, torch.inf)
    corrected = add_multiple(gradient, slope_left / slope_lost, change)
    momentum = (inner(corrected, change) - last.length * slope_left) / slope_lost
    return add_multiple(corrected, momentum, last.direction)


def bfgs_step(space: Space, last: Iterate, floor: Tensor) -> Iterate:
    gradient = space.gradient(last.shift, last.margins.abs())
    direction = bfgs_direction(gradient, last, floor) if last.gradient else gradient
    return line_search(space, last, last.margins.sign(), gradient, direction, floor)


def solve(space: Space, h: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The unconstrained minimiser u (batch, d) for h (batch, d), and its margins Ku (batch, n)."""
    start, last, floor = begin(space, h)
    for _ in range(steps):
        last = bfgs_step(space, last, floor)
    return space.leave(start, last.shift, last.margins), last.margins


def unit_rows(h: Tensor) -> tuple[Tensor, Tensor]:
    """Split h into unit·size. As r(h) = r(unit)/size, rows are solved far from overflow and underflow."""
    size = h.detach().abs().amax(dim=1, keepdim=True).clamp_min(torch.finfo(h.dtype).tiny)
    return h / size, size


def constrain(u: Tensor, unit: Tensor, size: Tensor) -> Tensor:
    """r = u / (a⟨h, u⟩), with a = 1/d: the solution of equation 12. A zero row has none, and gives zero."""
    overlap = dot(unit, u)
    return u / torch.where(overlap == 0, torch.inf, overlap * size / u.shape[1])


def warp(space: Space, h: Tensor, steps: int) -> Tensor:
    """Equation 12: (batch, d) -> (batch, d)."""
    unit, size = unit_rows(h)
    return constrain(solve(space, unit, steps)[0], unit, size)


class FrozenWarp(nn.Module):
    """The layer with S, δ, the steps and the anchors folded into constants, for evaluation and for ONNX."""

    skew: Tensor

    def __init__(self, space: Space, steps: int) -> None:
        super().__init__()
        if isinstance(space, AnchorSpace) and space.mix is not None:
            space = space._replace(reach=space.reach @ space.mix, mix=None)
        self.steps = steps
        self._space_type = type(space)
        constants = {name: part for name, part in space._asdict().items() if part is not None}
        self._names = tuple(constants)
        for name, constant in constants.items():
            self.register_buffer(name, constant.detach().clone(memory_format=torch.contiguous_format))

    def forward(self, h: Tensor) -> Tensor:
        space = self._space_type(*(getattr(self, name) for name in self._names))
        with without_autocast(h.device):
            return warp(space, h.to(self.skew.dtype), self.steps)
