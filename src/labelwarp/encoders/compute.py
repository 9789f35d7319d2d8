"""Where and how finely to encode."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from labelwarp.errors import LabelwarpError, choose
from labelwarp.model_file.runtime import has_nvidia_driver
from labelwarp.timing import has_bfloat16

if TYPE_CHECKING:
    import torch

PRECISIONS = ("auto", "int8", "bfloat16", "float32")


@dataclass(frozen=True)
class Compute:
    """int8 runs in ONNX Runtime on the CPU, and the others in PyTorch on the device.

    The precision is part of the cache's key, and the device is not.
    """

    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        choose(dict.fromkeys(("auto", "cpu", "cuda", "mps")), self.device, "device")
        choose(dict.fromkeys(PRECISIONS), self.precision, "precision")

    @property
    def of_images(self) -> str:
        if self.precision != "auto":
            return self.precision
        return "int8" if self._on_cpu else self._fastest_float

    @property
    def of_torch(self) -> str:
        """The precision of what runs only in PyTorch: the text towers, and tuning."""
        return self._fastest_float if self.precision in ("auto", "int8") else self.precision

    @property
    def of_file(self) -> str:
        return "int8" if self.precision in ("auto", "int8") else "float32"

    def torch_device(self) -> "torch.device":
        import torch

        present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        device = self.device if self.device != "auto" else "cuda" if present["cuda"] else "cpu"
        if not present[device]:
            raise LabelwarpError(f"PyTorch finds no {device} device on this machine. Use the device 'cpu'.")
        if device == "cuda":  # under torchrun, each process has a GPU of its own
            return torch.device(device, int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
        return torch.device(device)

    def autocast(self) -> "torch.autocast":
        """The context for a forward pass of training: weights in float32, and products in `of_torch`."""
        import torch

        return torch.autocast(self.torch_device().type, torch.bfloat16, enabled=self.of_torch == "bfloat16")

    @property
    def _on_cpu(self) -> bool:
        """Whether the CPU embeds. PyTorch is slow to import, so it is asked only if there may be a GPU."""
        if self.device == "cpu" or (self.device == "auto" and not has_nvidia_driver()):
            return True
        return self.torch_device().type == "cpu"

    @property
    def _fastest_float(self) -> str:
        if self._on_cpu:
            return "bfloat16" if has_bfloat16() else "float32"
        import torch

        on_cuda = self.torch_device().type == "cuda"
        return "bfloat16" if on_cuda and torch.cuda.is_bf16_supported(False) else "float32"
