"""What every benchmark shares: alternating timing, peak memory, and the records of a result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch.profiler import ProfilerActivity, profile

from labelwarp.timing import alternate


@dataclass(frozen=True)
class Timing:
    median_ms: float
    spread_ms: float  # the interquartile range
    peak_mb: float  # of the tensors that one call allocates
    first_call_s: float  # compilation included


@dataclass(frozen=True)
class Row:
    contender: str
    timing: Timing
    error: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Comparison:
    title: str
    rows: list[Row]
    ratio: float | None = None
    target: str = ""
    met: bool | None = None


def compare(
    contenders: Mapping[str, Callable[[], object]],
    *,
    device: torch.device,
    repeats: int = 15,
    warmup: int = 2,
) -> dict[str, Timing]:
    synchronise = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    times = alternate(contenders, repeats=repeats, warmup=warmup, synchronise=synchronise)
    return {
        name: Timing(
            timed.median_ms, timed.spread_ms, peak_megabytes(contenders[name], device), timed.first_call_s
        )
        for name, timed in times.items()
    }


def peak_megabytes(run: Callable[[], object], device: torch.device) -> float:
    """The most memory that PyTorch holds for one call. Other libraries' and a CUDA graph's is not seen."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        run()
        return round((torch.cuda.max_memory_allocated(device) - before) / 1e6, 1)

    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiled:
        run()
    assert profiled.profiler is not None and profiled.profiler.kineto_results is not None
    changes = [event for event in profiled.profiler.kineto_results.events() if event.name() == "[memory]"]
    held = peak = 0
    for event in sorted(changes, key=lambda event: event.start_ns()):
        held += event.nbytes()
        peak = max(peak, held)
    return round(peak / 1e6, 1)
