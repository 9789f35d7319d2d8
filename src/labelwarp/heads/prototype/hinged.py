"""The torch side of the hinged warp. Only a fit that asks for that warp imports this."""

import numpy as np
import torch
from torch import Tensor, nn

from labelwarp.rows import chunks
from labelwarp.taxonomy import Taxonomy
from labelwarp.warp.compact import CompactClasses
from labelwarp.warp.solver import solve
from labelwarp.warp.spaces import space_from_anchors

STEPS = 10


class HingedWarp(nn.Module):
    """h (n, d) -> u(h) (n, d)."""

    def __init__(self, anchors: np.ndarray, mean: float, skew: float) -> None:
        super().__init__()
        self.space = space_from_anchors(torch.tensor(anchors), torch.tensor(mean), torch.tensor(skew))
        self.eval()

    def forward(self, h: Tensor) -> Tensor:
        return solve(self.space, h, STEPS)[0]

    def warp(self, h: np.ndarray) -> np.ndarray:
        warped = np.empty(h.shape, np.float32)
        for rows in chunks(len(h), STEPS * h.shape[1]):  # the solver keeps every step of every row
            warped[rows] = self(torch.tensor(h[rows], dtype=torch.float32)).numpy()
        return warped


@torch.no_grad()
def hinge_skew(taxonomy: Taxonomy) -> float:
    """(c₊ − c₋) / (c₊ + c₋), at S = aI."""
    positive, negative = CompactClasses(taxonomy.relations())(torch.float32).tolist()
    return (positive - negative) / max(positive + negative, 1e-30)
