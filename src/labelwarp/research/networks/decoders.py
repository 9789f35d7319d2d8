"""From codes back to pictures. A decoder gives logits (n, size, size, channels), and knows its target."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.networks.mlp import HIDDEN, perceptron

KINGMAS_WIDTH = 500
_SIZE = 32


class ConvolutionalDecoder(nn.Module):
    """That of Feng et al. 2020, whose width is 64: five transposed convolutions up to 32 pixels."""

    def __init__(self, dim: int, width: int) -> None:
        super().__init__()
        self.entry = nn.Linear(dim, 16 * width, bias=False)
        layers: list[nn.Module] = []
        for before, after in pairwise([16 * width, 8 * width, 4 * width, 2 * width, width, 3]):
            doubling = nn.ConvTranspose2d(before, after, 4, stride=2, padding=1, bias=False)
            layers += [nn.BatchNorm2d(before), nn.ReLU(inplace=True), doubling]
        self.layers = nn.Sequential(*layers)
        self.layers.to(memory_format=torch.channels_last)

    def forward(self, codes: Tensor) -> Tensor:
        return self.layers(self.entry(codes)[:, :, None, None]).permute(0, 2, 3, 1).float()

    def target(self, images: Tensor) -> Tensor:
        """From 0 to 255 at any size -> from 0 to 1 at 32 pixels."""
        if images.shape[1] != _SIZE:
            planes = images.permute(0, 3, 1, 2).float()
            images = functional.interpolate(planes, _SIZE, mode="bilinear", antialias=True).permute(
                0, 2, 3, 1
            )
        return images.float().clamp(0, 255).round() / 255


class PerceptronDecoder(nn.Module):
    """The mirror of the `mlp` backbone, and grey like it."""

    def __init__(self, dim: int, size: int, dropout: float) -> None:
        super().__init__()
        self.size = size
        self.layers = perceptron([dim, *reversed(HIDDEN), size**2], dropout)

    def forward(self, codes: Tensor) -> Tensor:
        return self.layers(codes).unflatten(1, (self.size, self.size, 1)).float()

    def target(self, images: Tensor) -> Tensor:
        return _grey(images)


class BernoulliDecoder(nn.Module):
    """That of Kingma et al. 2014: one hidden layer, and the chance of ink at each grey pixel."""

    def __init__(self, dim: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.entry = nn.Linear(dim, KINGMAS_WIDTH)
        self.exit = nn.Linear(KINGMAS_WIDTH, size**2)

    def forward(self, codes: Tensor) -> Tensor:
        return self.exit(self.entry(codes).relu()).unflatten(1, (self.size, self.size, 1)).float()

    def target(self, images: Tensor) -> Tensor:
        return _grey(images)


def _grey(images: Tensor) -> Tensor:
    return images.float().mean(dim=3, keepdim=True) / 255
