"""How the warping layer's time and memory grow. Every call is eager, forward and backward."""

from collections.abc import Mapping

import torch
from torch import Tensor

from benchmarks.features import real_features
from benchmarks.harness import Comparison, Row, compare
from benchmarks.layer_references import ANCHORS, NODES, ROWS, layer_on, training_call, tree
from labelwarp.warp import WarpLayer

DIM = 256
# Ten times the work may take somewhat more than ten times as long, once it leaves the caches.
MOST_GROWTH = 15
ERROR_ROWS = 50


def run(device: torch.device) -> list[Comparison]:
    rows, anchors = real_features(DIM, device)
    h, usual = rows[:ROWS], anchors[:ANCHORS]
    return [tenfold(rows, anchors), against_steps(h, usual), large_taxonomies(h, usual)]


def measure(cases: Mapping[str, tuple[WarpLayer, Tensor]], device: torch.device) -> list[Row]:
    calls = {name: training_call(layer, layer, h) for name, (layer, h) in cases.items()}
    timings = compare(calls, device=device, repeats=5, warmup=1)
    return [
        Row(name, timings[name], float(layer.error_bound(h[:ERROR_ROWS]).max()), "compact S" * layer.compact)
        for name, (layer, h) in cases.items()
    ]


def tenfold(rows: Tensor, anchors: Tensor) -> Comparison:
    h, usual = rows[:ROWS], anchors[:ANCHORS]
    layer = layer_on(usual, tree(NODES))
    base, *grown = measure(
        {
            f"{ROWS} rows, {ANCHORS} anchors, {NODES} nodes": (layer, h),
            f"{10 * ROWS:,} rows": (layer, rows[: 10 * ROWS]),
            f"{10 * ANCHORS:,} anchors": (layer_on(anchors[: 10 * ANCHORS], tree(NODES)), h),
            f"{10 * NODES:,} nodes": (layer_on(usual, tree(10 * NODES)), h),
        },
        rows.device,
    )
    ratio = max(
        max(row.timing.median_ms / base.timing.median_ms, row.timing.peak_mb / base.timing.peak_mb)
        for row in grown
    )
    return Comparison(
        f"Layer at ten times the size, d = {DIM}, 10 steps",
        [base, *grown],
        ratio,
        f"time and memory grow ≤ {MOST_GROWTH}×",
        ratio <= MOST_GROWTH,
    )


def against_steps(h: Tensor, anchors: Tensor) -> Comparison:
    cases = {f"{steps} steps": (layer_on(anchors, tree(NODES), steps), h) for steps in (5, 10, 50)}
    rows = measure(cases, h.device)
    ratio = rows[-1].timing.peak_mb / rows[0].timing.peak_mb
    return Comparison(f"Layer memory against steps, d = {DIM}", rows, ratio, "does not grow", ratio <= 1.01)


def large_taxonomies(h: Tensor, anchors: Tensor) -> Comparison:
    taxonomies = {
        "1,000 nodes, the largest dense S": tree(1_000),
        "20,000 nodes": tree(20_000),
        "one parent with 5,000 children": tree(5_001, children=5_000),
    }
    rows = measure(
        {name: (layer_on(anchors, taxonomy), h) for name, taxonomy in taxonomies.items()}, h.device
    )
    met = all(row.timing.median_ms < 1000 and row.timing.peak_mb < 4000 for row in rows)
    return Comparison(f"Layer on large taxonomies, d = {DIM}, 10 steps", rows, None, "< 1 s and < 4 GB", met)
