"""The class matrix S, which reaches the solve only through its worst violations of the relations."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn


def hinge_weights(worst: Tensor) -> Tensor:
    """Sum equation 8 over the columns of S and of −S: worst violations (2, 2, m) -> (c₊, c₋)."""
    return worst.relu().square().sum(dim=(1, 2))


class ClassMatrix(nn.Module, ABC):
    """S/a = I + gain·offsets. The offsets are trained, and the diagonal stays at one."""

    def __init__(self, shape: tuple[int, ...], gain: float) -> None:
        super().__init__()
        self.offsets = nn.Parameter(torch.zeros(shape))
        self.gain = gain

    @abstractmethod
    def matrix(self) -> Tensor:
        """Return S/a, (m, m)."""

    @abstractmethod
    def assign(self, off_diagonal: Tensor) -> None:
        """Set S/a − I from an (m, m) matrix with a zero diagonal."""

    @abstractmethod
    def violations(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Return the worst violations of S/a, and ‖S/a‖².

        They are (2, 2, m): for S and for −S, of the implications and of the exclusions, in each column.
        """

    def forward(self, dtype: torch.dtype) -> Tensor:
        """Return (c₊, c₋) / ‖S‖², the two numbers that equation 12 takes from S. -> (2,)"""
        worst, squared_norm = self.violations(dtype)
        return hinge_weights(worst) / squared_norm
