"""Sharing a step among processes. With one process, each function here does the plain thing.

Every rank draws the same global batch, runs the networks on its own rows, and gathers their outputs. So
every loss sees the whole batch, and is written as if there were one process. The batch does not grow
with the processes; augmentation, the warp, the heads and validation are not divided. Batch normalisation is
synchronised on CUDA only, so on a CPU results differ from one process's by more than rounding.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn

from labelwarp.errors import LabelwarpError
from labelwarp.research.training.devices import mixed_precision
from labelwarp.research.training.weights import snapshot

T = TypeVar("T")
StepLoss = Callable[[int, np.random.Generator], Tensor]

_FEWEST_ROWS = 2  # of which batch normalisation can take statistics


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if world_size() > 1 else 0


def run_network(network: nn.Module, inputs: Tensor, bfloat16: bool = False) -> Tensor:
    """Run a network on this rank's share of the rows, and gather all ranks' outputs. (n, …) -> (n, …)"""
    ranks = world_size()
    with mixed_precision(inputs.device, bfloat16):
        if ranks == 1 or len(inputs) < _FEWEST_ROWS * ranks:
            return network(inputs)
        edges = [len(inputs) * index // ranks for index in range(ranks + 1)]
        shares = [slice(start, stop) for start, stop in pairwise(edges)]
        own = network(inputs[shares[rank()]])
    return _Gather.apply(own, shares)


def averaged(model: nn.Module, loss: StepLoss) -> StepLoss:
    """Wrap `loss`, so that its backward pass leaves the mean of the ranks' gradients in `model`.

    Each call first copies the first rank's buffers to the others, so anchors are embedded alike.
    """
    if world_size() == 1:
        return loss
    if next(model.parameters()).is_cuda:
        # PyTorch's own conversion would drop the activations that timm fuses into its normalisations.
        from timm.layers import convert_sync_batchnorm

        convert_sync_batchnorm(model)
    # The search for unused ones keeps the buckets as they start, so a resumed run sums in the same order.
    return nn.parallel.DistributedDataParallel(_Step(model, loss), find_unused_parameters=True)


def on_first(action: Callable[[], T]) -> T:
    """Run `action` on the first rank. Every rank gets its result, or its complaint."""
    if world_size() == 1:
        return action()
    outcome: list[Any] = [None, None]
    if rank() == 0:
        try:
            outcome[0] = action()
        except (LabelwarpError, OSError) as error:
            outcome[1] = error
    distributed.broadcast_object_list(outcome, src=0)
    result, complaint = outcome
    if complaint is not None:
        raise complaint
    return result


def follow_first(model: nn.Module) -> None:
    """Take the first rank's whole state, which unlike its buffers includes δ and the solver's steps."""
    if world_size() > 1:
        model.load_state_dict(on_first(lambda: snapshot(model.state_dict())))


class _Step(nn.Module):
    def __init__(self, model: nn.Module, loss: StepLoss) -> None:
        super().__init__()
        self.model, self._loss = model, loss

    def forward(self, step: int, rng: np.random.Generator) -> Tensor:
        return self._loss(step, rng)


class _Gather(torch.autograd.Function):
    """Each rank's rows, joined. Backward, a row gets the sum of the ranks' gradients.

    The mean over ranks then makes that one process's gradient. The ranks' gradients are not all alike:
    a decoder returns its own only for the rows that it ran.
    """

    @staticmethod
    def forward(ctx: Any, own: Tensor, shares: list[slice]) -> Tensor:
        ctx.share = shares[rank()]
        sizes = [share.stop - share.start for share in shares]
        padded = own.new_zeros(max(sizes), *own.shape[1:])  # the collective needs equal shapes
        padded[: len(own)] = own
        parts = [torch.empty_like(padded) for _ in shares]
        distributed.all_gather(parts, padded)
        return torch.cat([part[:size] for part, size in zip(parts, sizes, strict=True)])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        total = gradient.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total[ctx.share], None
