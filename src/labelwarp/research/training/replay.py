"""Replaying a loss and its gradients from a CUDA graph.

A small network keeps a GPU waiting while Python launches its kernels one by one. A graph launches the same
kernels at once, so the results are the same to the last bit.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from labelwarp.research.training.devices import seeded

_REHEARSALS = 2  # in which the libraries choose their kernels and allocate, which a recording forbids


class Replay:
    """Stands in for `loss(*inputs)`, which must keep its shapes and read no value on the host."""

    def __init__(self, loss: Callable[..., Tensor], model: nn.Module, inputs: Sequence[Tensor]) -> None:
        self._model, self._graph = model, torch.cuda.CUDAGraph()
        self._inputs = [each.clone() for each in inputs]
        self._weights = [each for each in model.parameters() if each.requires_grad]
        self._buffers = dict(model.named_buffers())
        before = {name: buffer.clone() for name, buffer in self._buffers.items()}

        def step() -> tuple[Tensor, Sequence[Tensor]]:
            value = loss(*self._inputs)
            return value.detach(), torch.autograd.grad(value, self._weights, allow_unused=True)

        (stream := torch.cuda.Stream()).wait_stream(torch.cuda.current_stream())
        with seeded(0, inputs[0].device):
            with torch.cuda.stream(stream):
                for _ in range(_REHEARSALS):
                    step()
            with torch.cuda.graph(self._graph, stream=stream):
                self._loss, self._gradients = step()
        for name, buffer in self._buffers.items():  # the rehearsals moved batch normalisation's statistics
            buffer.copy_(before[name])

    def __call__(self, *inputs: Tensor) -> Tensor:
        for recorded, given in zip(self._inputs, inputs, strict=True):
            recorded.copy_(given)
        for name, buffer in self._model.named_buffers():
            if buffer is not self._buffers[name]:  # new anchors, while the graph reads the old address
                self._buffers[name].copy_(buffer)
        self._graph.replay()
        return _Differentiated.apply(self._loss, self._gradients, *self._weights)


class _Differentiated(torch.autograd.Function):
    """A loss whose gradients for the weights are already known."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: Sequence[Tensor], *weights: Tensor) -> Tensor:
        ctx.gradients = gradients
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(None if each is None else upstream * each for each in ctx.gradients)
