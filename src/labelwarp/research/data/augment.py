"""Augmentation of a whole batch at once, on its device. Images are (n, height, width, 3), from 0 to 255."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labelwarp.research.data.store import to_device
from labelwarp.research.settings import AugmentSettings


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
