"""+W as the paper has it: equation 12 with unequal hinges, solved by the layer's unrolled BFGS."""

import numpy as np
import torch
from torch import Tensor, nn

from labelwarp.fitting.metric import coefficient
from labelwarp.fitting.vectors import chunks
from labelwarp.taxonomy import Taxonomy
from labelwarp.warp.compact import CompactClasses
from labelwarp.warp.solver import solve
from labelwarp.warp.spaces import space_from_anchors

STEPS = 10


class HingedWarp(nn.Module):
    """h (n, d) -> u(h) (n, d). The taxonomy gives the ratio of the two hinges, at S = aI."""

    def __init__(self, anchors: np.ndarray, taxonomy: Taxonomy, strength: float) -> None:
        super().__init__()
        with torch.no_grad():
            positive, negative = CompactClasses(taxonomy.relations())(torch.float32).tolist()
        mean = coefficient(strength, len(anchors), anchors.shape[1], float(np.square(anchors).sum()))
        skew = mean * (positive - negative) / max(positive + negative, 1e-30)
        self.space = space_from_anchors(torch.from_numpy(anchors), torch.tensor(mean), torch.tensor(skew))
        self.eval()

    def forward(self, h: Tensor) -> Tensor:
        return solve(self.space, h, STEPS)[0]


class Hinged:
    """A `Metric` that keeps its module, for the export."""

    def __init__(self, anchors: np.ndarray, taxonomy: Taxonomy, strength: float) -> None:
        self.module = HingedWarp(anchors, taxonomy, strength)

    def __call__(self, h: np.ndarray) -> np.ndarray:
        warped = np.empty(h.shape, np.float32)
        for rows in chunks(len(h), STEPS * h.shape[1]):  # the solver keeps every step of every row
            warped[rows] = self.module(torch.tensor(h[rows], dtype=torch.float32)).numpy()
        return warped
