"""Heads subtract and invert inner products, which half precision cannot hold."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from labelwarp.warp.solver import without_autocast

Head = Callable[[Tensor, Tensor], Tensor]
"""(support (episodes, ways, shots, d), query (episodes, queries, d)) -> logits (episodes, queries, ways)."""


def full_precision(head: Head) -> Head:
    """Run a head in float32 at least, also under autocast."""

    @functools.wraps(head)
    def promoted(support: Tensor, query: Tensor) -> Tensor:
        dtype = torch.promote_types(torch.promote_types(support.dtype, query.dtype), torch.float32)
        with without_autocast(support.device):
            return head(support.to(dtype), query.to(dtype))

    return promoted
