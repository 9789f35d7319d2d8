"""The class-frequency constraint (+Q). Equation and algorithm numbers are those of Chen and Yin 2019."""

import math
import os
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.errors import LabelwarpError
from labelwarp.readers.frequencies import read_frequencies
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.frequencies import SMALLEST_SHARE, Frequencies, Given, partition

# Appendix C.4, as multiples of the share of 0.1 for which it gives 0.02, 0.25 and 0.28.
_LOW, _HIGH, _HIGH_TARGET = 0.2, 2.5, 2.8
_SINKHORN_STEPS = 3


class FrequencyConstraint(nn.Module):
    """A loss that holds a batch's predictions to known class frequencies: equation 1 of Chen and Yin (2019).

    Args:
        frequencies: Q by class name, or the path of a table of it. Classes that it leaves out share the rest.
        classes: The name of each column of the logits.
        taxonomy: With one, Q may also name inner nodes.
        unit: "fractions", "percentages" or "counts". Without it, "30%" is a percentage, and whole numbers
            that cover every class are counts.

    Example:
        >>> import torch
        >>> from labelwarp import FrequencyConstraint
        >>> constraint = FrequencyConstraint({"cat": "75%"}, classes=["cat", "dog"])
        >>> round(float(constraint(torch.zeros(8, 2))), 3)
        0.144
    """

    shares: Tensor
    membership: Tensor

    def __init__(
        self,
        frequencies: Given | Frequencies | str | os.PathLike[str],
        classes: Sequence[str],
        taxonomy: Taxonomy | None = None,
        *,
        unit: str | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(frequencies, Frequencies):
            given = frequencies if isinstance(frequencies, Mapping) else read_frequencies(frequencies)
            frequencies = partition(given, classes, taxonomy, unit)
        membership = functional.one_hot(torch.tensor(frequencies.cell_of_class), len(frequencies.shares))
        self.register_buffer("membership", membership.float(), persistent=False)  # (classes, cells)
        self.register_buffer("shares", torch.tensor(frequencies.shares).float(), persistent=False)

    def forward(self, logits: Tensor) -> Tensor:
        """Return KL(Ω‖Q) in nats, where Ω is the mean softmax of `logits` (n, classes)."""
        return divergence(self.batch_shares(logits), self.shares)

    def batch_shares(self, logits: Tensor) -> Tensor:
        """Return the mean softmax of `logits` (n, classes), summed within each entry of Q. -> (cells,)"""
        if logits.ndim != 2 or logits.shape[1] != len(self.membership) or not len(logits):
            raise LabelwarpError(
                f"Expected logits of shape (n, {len(self.membership)}) with n > 0, not {tuple(logits.shape)}."
            )
        mean = logits.softmax(dim=1, dtype=torch.promote_types(logits.dtype, torch.float32)).mean(dim=0)
        return (mean[:, None] * self.membership).sum(dim=0)  # autocast would narrow a matrix product

    def rescale(self, probabilities: Tensor) -> Tensor:
        """Return `probabilities` (n, classes), scaled by Sinkhorn steps towards the batch mean Q (ours)."""
        for _ in range(_SINKHORN_STEPS):
            pooled = (probabilities.mean(dim=0) @ self.membership).clamp(min=SMALLEST_SHARE)
            probabilities = functional.normalize(
                probabilities * (self.membership @ (self.shares / pooled)), p=1, dim=1
            )
        return probabilities


def divergence(pooled: Tensor, target: Tensor) -> Tensor:
    """KL(Ω‖q) of two distributions (cells,)."""
    log_ratio = pooled.clamp(min=torch.finfo(pooled.dtype).tiny).log() - target.log()
    return (pooled * log_ratio).sum().clamp(min=0)  # only rounding could make it negative


def as_target(shares: Tensor) -> Tensor:
    """Turn shares (cells,) into a distribution with no zero."""
    return functional.normalize(shares.clamp(min=SMALLEST_SHARE), p=1, dim=0)


def margin(batch_size: int, chance: float) -> float:
    """Equation 2: by how much a class exceeds its share in at most `chance` of the batches (Hoeffding)."""
    return math.sqrt(math.log(1 / chance) / (2 * batch_size))


def bootstrap_target(shares: Tensor, marks: Tensor, margin: float) -> Tensor:
    """Algorithm 1: the marked cells gain the margin, and the others pay for it equally. All (cells,)."""
    marked = marks.sum()
    return as_target(
        shares + torch.where(marks, margin, -marked * margin / (len(shares) - marked).clamp(min=1))
    )


def range_target(shares: Tensor, in_batch: Tensor) -> Tensor:
    """Appendix C.4: a cell whose share of the batch is far from usual gets a fixed low or high target."""
    target = torch.where(in_batch < _LOW * shares, _LOW * shares, shares)
    return as_target(torch.where(in_batch > _HIGH * shares, _HIGH_TARGET * shares, target))


def autoregressive_target(shares: Tensor, pooled: Tensor, tolerance: float) -> Tensor:
    """Algorithm 2: Ω is believed where it is beyond the tolerance from Q; the rest keep their ratios."""
    pooled = pooled.detach()
    believed = (pooled - shares).abs() > tolerance
    kept = shares * ~believed
    rest = (pooled * ~believed).sum() / kept.sum().clamp(min=SMALLEST_SHARE)
    return as_target(torch.where(believed, pooled, kept * rest))
