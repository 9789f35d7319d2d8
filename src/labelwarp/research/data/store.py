"""Getting uint8 images to the device that trains."""

import numpy as np
import torch
from torch import Tensor

from labelwarp.research.data.image_set import ImageSet


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy without making the host wait for the device."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(
        device, non_blocking=device.type == "cuda"
    )


class ImageStore:
    """Images by row: resident on a GPU with room for them, otherwise read from the memory map."""

    def __init__(self, images: ImageSet, device: torch.device) -> None:
        self.images, self.device = images, device
        pixels = images.images
        self._resident = torch.tensor(pixels, device=device) if pixels.nbytes < _room(device) else None

    def __getitem__(self, rows: np.ndarray) -> Tensor:
        """(n,) -> uint8 (n, height, width, 3)."""
        if self._resident is not None:
            return self._resident[to_device(rows, self.device)]
        return to_device(self.images.images[rows], self.device)


def _room(device: torch.device) -> int:
    """Bytes for images. Half of a GPU's free memory is left for training."""
    return torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else 0
