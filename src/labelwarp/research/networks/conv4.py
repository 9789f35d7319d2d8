"""The four-block convolutional network of Snell et al. 2017."""

from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.settings import BackboneSettings

_WIDTH = 64


def conv4(settings: BackboneSettings) -> nn.Module:
    """(n, 3, 32, 32) -> (n, 256); (n, 3, 84, 84) -> (n, 1600)."""
    layers: list[nn.Module] = []
    for channels in (3, _WIDTH, _WIDTH, _WIDTH):
        convolution = nn.Conv2d(channels, _WIDTH, 3, padding=1, bias=False)
        nn.init.kaiming_normal_(convolution.weight, mode="fan_out")
        # Pooling commutes with ReLU, and leaves it a quarter of the work.
        layers += [convolution, nn.BatchNorm2d(_WIDTH), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    return _Conv4(*(layers if settings.last_relu else layers[:-1]), nn.Flatten())


class _Conv4(nn.Sequential):
    """Folds its first batch normalisation into the convolution in training, where a CPU waits for memory."""

    def forward(self, maps: Tensor) -> Tensor:
        if not (self[1].training and maps.device.type == "cpu") or torch.is_autocast_enabled("cpu"):
            return super().forward(maps)
        kernels, bias = _fold_batch_norm(maps, self[0], self[1])
        maps = self[2](functional.conv2d(maps, kernels, padding=1)) + bias[:, None, None]
        for layer in islice(self, 3, None):
            maps = layer(maps)
        return maps


def _fold_batch_norm(pixels: Tensor, convolution: Any, norm: Any) -> tuple[Tensor, Tensor]:
    """The kernels and the bias of one convolution that also normalises this batch. It updates `norm`.

    A kernel w gives the mean wᵀm and the variance wᵀCw, where m and C are those of the 3 × 3 patches.
    """
    windows = functional.pad(pixels, (1, 1, 1, 1)).contiguous().unfold(2, 3, 1).unfold(3, 3, 1)
    patches = windows.permute(0, 1, 4, 5, 2, 3).flatten(1, 3).flatten(2)  # (n, 27, positions)
    count, rows = len(patches) * patches.shape[2], convolution.weight.flatten(1)
    centre = patches.sum(dim=2).sum(dim=0) / count
    covariance = (patches @ patches.mT).sum(dim=0) / count - torch.outer(centre, centre)
    mean, variance = rows @ centre, (rows @ covariance * rows).sum(dim=1).clamp_min(0)
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
        norm.num_batches_tracked += 1
    scale = norm.weight * (variance + norm.eps).rsqrt()
    return convolution.weight * scale[:, None, None, None], norm.bias - scale * mean
