"""Augmentation of a whole batch at once, on its device. Images are (n, height, width, 3), from 0 to 255."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labelwarp.research.data.store import to_device
from labelwarp.research.settings import AugmentSettings, DistortSettings

_ELASTIC_KNOTS = 5


def augment(images: Tensor, settings: AugmentSettings, rng: np.random.Generator) -> Tensor:
    count, device = len(images), images.device
    corners = rng.integers(0, 2 * settings.crop_padding, (count, 2), endpoint=True)
    flips = (rng.random(count) < 0.5) & settings.flip
    images = crop_and_flip(
        images, settings.crop_padding, to_device(corners, device), to_device(flips, device)
    )
    if settings.jitter:
        factors = rng.uniform(1 - settings.jitter, 1 + settings.jitter, (count, 3)).astype(np.float32)
        images = jitter_colours(images, to_device(factors, device))
    if settings.noise:  # on half of the images, and the same in each channel so that grey stays grey
        deviations = np.float32(255 * settings.noise) * (rng.random((count, 1, 1, 1)) < 0.5)
        images = images + to_device(
            deviations * rng.standard_normal((*images.shape[:3], 1), np.float32), device
        )
    return images


def crop_and_flip(images: Tensor, padding: int, corners: Tensor, flips: Tensor) -> Tensor:
    """Pad with black, cut the original size at `corners` (n, 2), and mirror where `flips` (n,)."""
    count, height, width, _ = images.shape
    padded = functional.pad(images, (0, 0, padding, padding, padding, padding))
    windows = (
        padded.unfold(1, height, 1).unfold(2, width, 1).movedim(3, -1)
    )  # (n, top, left, height, width, 3)
    crops = windows[torch.arange(count, device=images.device), corners[:, 0], corners[:, 1]]
    return torch.where(flips[:, None, None, None], crops.flip(2), crops)


def jitter_colours(images: Tensor, factors: Tensor) -> Tensor:
    """Scale brightness, contrast and saturation, in that order, by `factors` (n, 3)."""
    brightness, contrast, saturation = factors[:, :, None, None, None].unbind(1)
    images = (images * brightness).clamp_(0, 255)
    images = torch.lerp(_luma(images).mean((1, 2), keepdim=True), images, contrast).clamp_(0, 255)
    return torch.lerp(_luma(images), images, saturation).clamp_(0, 255)


def _luma(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=-1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def distort(images: Tensor, settings: DistortSettings, rng: np.random.Generator) -> Tensor:
    """Make the strong view of consistency training: turn, stretch, shift, bend, recolour and cut out."""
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
