"""The layer with S, δ, the steps and the anchors folded into constants."""

import torch
from torch import Tensor, nn

from labelwarp.warp.solver import warp, without_autocast
from labelwarp.warp.spaces import AnchorSpace, Space


class FrozenWarp(nn.Module):
    """(batch, dim) -> (batch, dim) in plain tensor operations, for evaluation and for export to ONNX."""

    skew: Tensor

    def __init__(self, space: Space, steps: int) -> None:
        super().__init__()
        if isinstance(space, AnchorSpace) and space.mix is not None:
            space = space._replace(reach=space.reach @ space.mix, mix=None)
        self.steps = steps
        self._space_type = type(space)
        constants = {name: part for name, part in space._asdict().items() if part is not None}
        self._names = tuple(constants)
        for name, constant in constants.items():
            self.register_buffer(name, constant.detach().clone(memory_format=torch.contiguous_format))

    def forward(self, h: Tensor) -> Tensor:
        space = self._space_type(*(getattr(self, name) for name in self._names))
        with without_autocast(h.device):
            return warp(space, h.to(self.skew.dtype), self.steps)
