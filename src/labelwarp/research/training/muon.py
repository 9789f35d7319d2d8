"""Muon (Jordan et al. 2024) for convolutions, whose kernels `torch.optim.Muon` does not take."""

from typing import Any

import torch
from torch import Tensor

# Jordan et al.'s quintic, which pulls every singular value to about one in a few steps.
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
# A kernel moves by this share of its length, times the learning rate.
_TURN = 0.2
_TINY = 1e-12


def orthogonalised(matrix: Tensor) -> Tensor:
    """About UVᵀ, where matrix = UΣVᵀ, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    result = matrix / (matrix.norm() + _TINY)
    for _ in range(_ITERATIONS):
        gram = result @ result.T
        result = linear * result + (cubic * gram + quintic * gram @ gram) @ result
    return result


class Muon(torch.optim.SGD):
    """SGD with Nesterov momentum, except that a kernel follows its orthogonalised momentum.

    A kernel keeps its length, which normalisation makes irrelevant, and so needs no weight decay.
    """

    def __init__(self, groups: list[dict[str, Any]], learning_rate: float, momentum: float) -> None:
        super().__init__(groups, learning_rate, momentum=momentum, nesterov=True)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        gradients = {}
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.ndim == 4 and kernel.grad is not None:
                    self._turn(kernel, kernel.grad, group["lr"], group["momentum"])
                    gradients[kernel], kernel.grad = kernel.grad, None  # so that SGD passes it by
        super().step()
        for kernel, gradient in gradients.items():
            kernel.grad = gradient

    def _turn(self, kernel: Tensor, gradient: Tensor, learning_rate: float, momentum: float) -> None:
        velocity = self.state[kernel].setdefault("momentum_buffer", torch.zeros_like(kernel))
        velocity.mul_(momentum).add_(gradient)
        direction = orthogonalised((gradient + momentum * velocity).flatten(1)).view(kernel.shape)
        length = kernel.norm()
        kernel.sub_(direction * (_TURN * learning_rate * length / (direction.norm() + _TINY)))
        kernel.mul_(length / (kernel.norm() + _TINY))
