"""What the heads that are solved in the dual share: n = ways·shots support rows X, in class order."""

import torch
from torch import Tensor


def regularised_gram(support: Tensor, strength: float) -> Tensor:
    """XXᵀ + strength·I: (episodes, n, n)."""
    rows = support.flatten(1, 2)
    identity = torch.eye(rows.shape[1], dtype=rows.dtype, device=rows.device)
    return torch.baddbmm(identity, rows, rows.mT, beta=strength)


def one_hot_labels(support: Tensor) -> Tensor:
    """Y: (n, ways)."""
    _, ways, shots, _ = support.shape
    identity = torch.eye(ways, dtype=support.dtype, device=support.device)
    return identity.unsqueeze(1).expand(ways, shots, ways).flatten(0, 1)


def dual_logits(coefficients: Tensor, support: Tensor, query: Tensor) -> Tensor:
    """qXᵀA for dual coefficients A (episodes, n, ways): (episodes, queries, ways)."""
    weights = coefficients.mT @ support.flatten(1, 2)
    return query @ weights.mT
