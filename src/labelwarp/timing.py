"""Timing contenders fairly, and naming the machine that did it."""

import platform
import re
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from labelwarp.errors import counted
from labelwarp.threads import usable_cores


class Times(NamedTuple):
    median_ms: float
    spread_ms: float  # the interquartile range
    first_call_s: float  # compilation included


def alternate(
    contenders: Mapping[str, Callable[[], object]],
    *,
    repeats: int,
    warmup: int,
    synchronise: Callable[[], None] = lambda: None,
) -> dict[str, Times]:
    """Run the contenders in turn, so that drift in the machine's speed reaches all of them alike."""
    warmup = max(1, warmup)
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(warmup + repeats):
        for name, run in contenders.items():
            synchronise()
            start = time.perf_counter()
            run()
            synchronise()
            seconds[name].append(time.perf_counter() - start)

    def summarise(calls: list[float]) -> Times:
        low, median, high = 1000 * np.percentile(calls[warmup:], [25, 50, 75])
        return Times(round(float(median), 4), round(float(high - low), 4), round(calls[0], 3))

    return {name: summarise(calls) for name, calls in seconds.items()}


def _processor_info() -> str:
    info = Path("/proc/cpuinfo")
    return info.read_text() if info.exists() else ""


@cache
def has_bfloat16() -> bool:
    """bfloat16 is up to twice as fast where the processor has it, and far slower where it has not."""
    return bool(re.search(r"\b(avx512|amx)_bf16\b", _processor_info()))


def describe_processor() -> str:
    model = re.search(r"model name\s*: (.+)", _processor_info())
    features = sorted(
        set(re.findall(r"\b(?:avx2|avx512f|(?:avx|avx512|amx)_(?:vnni|bf16))\b", _processor_info()))
    )
    name = (model[1] if model else platform.machine()) + f" ({', '.join(features)})" * bool(features)
    return f"{name}, {counted(usable_cores(), 'core')}"
