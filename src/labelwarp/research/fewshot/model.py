"""The network that episodes train."""

import torch
from torch import nn

from labelwarp.research.settings import BackboneSettings
from labelwarp.research.training.model import WarpableModel


class FewShotModel(WarpableModel):
    def __init__(self, backbone: BackboneSettings, image_size: int, initial_scale: float = 1.0) -> None:
        super().__init__(backbone, image_size)
        self.logit_scale = nn.Parameter(torch.tensor(initial_scale))
