"""The strong view of consistency training, for a whole batch on its device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labelwarp.research.data.augment import jitter_colours
from labelwarp.research.data.store import to_device
from labelwarp.research.settings import DistortSettings

_ELASTIC_KNOTS = 5


def distort(images: Tensor, settings: DistortSettings, rng: np.random.Generator) -> Tensor:
    """Turn, stretch, shift and bend; recolour; cut a square out. (n, size, size, 3) from 0 to 255."""
    count, size, device = len(images), images.shape[1], images.device

    def uniform(most: float, *shape: int) -> Tensor:
        return to_device(rng.uniform(-most, most, (count, *shape)).astype(np.float32), device)

    angle = uniform(np.deg2rad(settings.rotation))
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(count, 2, 2)
    # The grid runs from −1 to 1, so a share of the side counts twice.
    affine = torch.cat([rotation + uniform(settings.stretch, 2, 2), uniform(2 * settings.shift, 2, 1)], dim=2)
    grid = functional.affine_grid(affine, [count, 3, size, size], align_corners=False)
    if settings.elastic:
        knots = uniform(2 * settings.elastic, 2, _ELASTIC_KNOTS, _ELASTIC_KNOTS)
        grid += functional.interpolate(knots, size, mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
    planes = images.permute(0, 3, 1, 2).float()
    images = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False).permute(
        0, 2, 3, 1
    )

    if settings.jitter:
        images = jitter_colours(images, 1 + uniform(settings.jitter, 3))
    if settings.cutout:
        near = (torch.linspace(-1, 1, size, device=device) - uniform(1, 2, 1)).abs() < settings.cutout
        images = images.masked_fill((near[:, 0, :, None] & near[:, 1, None, :])[..., None], 127.5)
    return images
