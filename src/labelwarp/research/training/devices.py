"""Choosing a device, and making it fast and repeatable."""

import ctypes
import logging
import os
import platform
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError
from labelwarp.timing import has_bfloat16

log = logging.getLogger(__name__)


def select_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name != "cpu" and not getattr(torch, name).is_available():
        raise LabelwarpError(
            f"device is {name}, but PyTorch finds no such device. Set device to auto or cpu."
        )
    return torch.device(name)


def dedicate_process(device: torch.device) -> None:
    """Make training fast and repeatable. This changes the whole process, so only entry points call it."""
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        # Some pretrained networks use operators that have no deterministic form.
        torch.use_deterministic_algorithms(True, warn_only=True)
        # That would also spend a kernel on filling each new tensor.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        # Exports are compared with float32 results; training gets its speed from autocast instead.
        torch.backends.cudnn.allow_tf32 = False
        warnings.filterwarnings("ignore", "TensorFloat32")  # the compiler's advice to allow it
    else:
        _keep_freed_memory()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the generators of the CPU and of `device` for this block, and leave the caller's as they were."""
    accelerated = device.type in ("cuda", "mps")
    with torch.random.fork_rng([device] * accelerated, device_type=device.type if accelerated else "cuda"):
        torch.default_generator.manual_seed(seed)
        if accelerated:
            torch.get_device_module(device).manual_seed(seed)
        yield


def describe_device(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def trains_in_bfloat16(device: torch.device, on_processor: bool) -> bool:
    """Whether training uses bfloat16: always on a GPU that has it, and on such a processor if asked."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return on_processor and device.type == "cpu" and has_bfloat16()


def mixed_precision(device: torch.device, on_processor: bool) -> torch.autocast:
    """Return the autocast context of training. The warp and the heads solve in float32 regardless."""
    enabled = trains_in_bfloat16(device, on_processor)
    return torch.autocast(device.type if enabled else "cpu", torch.bfloat16, enabled=enabled)


def compile_or_warn(module: nn.Module, example: Tensor) -> Callable[[Tensor], Tensor] | None:
    """Compile forward and backward as whole graphs; `None` where this machine has no working compiler."""
    # The base class of the errors for a missing C++ compiler, a missing Triton and too old a GPU.
    from torch._dynamo.exc import ShortenTraceback

    compiled = torch.compile(module, fullgraph=True, dynamic=False)
    try:
        compiled(example).sum().backward()
    except ShortenTraceback as error:
        log.warning("Training without torch.compile, which failed: %s", str(error).strip().splitlines()[0])
        return None
    finally:
        module.zero_grad()
    return compiled


def _keep_freed_memory() -> None:
    """Stop glibc from unmapping freed blocks, which makes each step fault its activations in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**30)
