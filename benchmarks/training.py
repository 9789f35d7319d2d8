"""What the warp adds to a training step."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

import torch
from torch import nn

from benchmarks.features import CurrentRun, current_run
from benchmarks.harness import Comparison, Row, compare
from labelwarp.research.fewshot.objective import EpisodicObjective
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.training.loop import make_optimiser, take_step

TARGET = 1.15
_UNRECORDED = "baseline, without its CUDA graph"
_PAPER_EPISODES: dict[str, object] = {"ways": 5, "shots": 5, "queries": 5, "per_step": 8}
_CPU_EPISODES: dict[str, object] = {"ways": 20, "shots": 3, "queries": 3, "per_step": 1}


def run(device: torch.device) -> list[Comparison]:
    current = current_run(device)
    # Eight anchors for each of 64 classes is the nearest to 500. `steps` is a floor, raised to what δ needs.
    warp: dict[str, object] = {"enabled": True, "delta": 20.0, "compile": True}
    runs = [
        current.changed(episodes=episodes, warp=warp | {"anchors_per_class": anchors})
        for episodes, anchors in ((_PAPER_EPISODES, 8), (_CPU_EPISODES, 5))
    ]
    return [
        *(_compare_steps(changed) for changed in runs),
        _compare_backbones(runs[1]),
    ]


def stepper(objective: EpisodicObjective, current: CurrentRun) -> Callable[[], object]:
    """One training step a call, none of which refreshes the anchors."""
    optimiser = make_optimiser(objective.model, current.task.settings.finetune)
    steps = (step for step in count() if step % current.task.settings.warp.refresh_every)
    return lambda: take_step(objective, optimiser, next(steps), (0,))


def _compare_steps(current: CurrentRun) -> Comparison:
    plain, warped = (current.objective() for _ in range(2))
    current.task.add_methods(warped, current.taxonomy)
    assert warped.model.warping is not None
    layer, every = warped.model.warping.layer, current.task.settings.warp.refresh_every
    error = float(layer.error_bound(warped.probe()).max())

    contenders = {"baseline": stepper(plain, current), "+W": stepper(warped, current)}
    if current.task.device.type == "cuda":
        contenders[_UNRECORDED] = stepper(replace(current.objective(), replays=False), current)
    timings = compare(
        contenders | {"anchor refresh": warped.refresh_anchors}, device=current.task.device, repeats=21
    )
    ratio = (timings["+W"].median_ms + timings["anchor refresh"].median_ms / every) / timings[
        "baseline"
    ].median_ms
    rows = [
        Row("baseline", timings["baseline"]),
        Row("+W", timings["+W"], error, f"{layer.steps} BFGS steps, compiled"),
        Row("anchor refresh", timings["anchor refresh"], note=f"once in {every} steps"),
        *(Row(name, timing) for name, timing in timings.items() if name == _UNRECORDED),
    ]
    title = f"Training step, {plain.batch_size} images, {len(layer.anchors)} anchors"
    return Comparison(title, rows, ratio, f"+W with its refresh ≤ {TARGET}× the baseline", ratio <= TARGET)


def _compare_backbones(current: CurrentRun) -> Comparison:
    """Whether compiling the backbone too would pay on this device, and how much of a step is convolution."""
    eager, compiled = (current.objective() for _ in range(2))
    compiled.model.backbone.compile(fullgraph=True, dynamic=False)
    contenders = {"eager Conv4": stepper(eager, current), "compiled Conv4": stepper(compiled, current)}
    contenders["its convolutions alone"] = _convolutions(
        eager.model.backbone, eager.batch_size, current.task.device
    )
    timings = compare(contenders, device=current.task.device, repeats=21)
    rows = [Row(name, timing) for name, timing in timings.items()]
    return Comparison(f"The baseline's training step, {eager.batch_size} images", rows)


def _convolutions(backbone: Backbone, batch: int, device: torch.device) -> Callable[[], object]:
    """Forward and backward through each of Conv4's convolutions, and nothing else."""
    work = []
    for depth, layer in enumerate(layer for layer in backbone.modules() if isinstance(layer, nn.Conv2d)):
        side = backbone.input_size // 2**depth
        maps = torch.randn(batch, side, side, layer.in_channels, device=device).permute(0, 3, 1, 2)
        wanted = [layer.weight, maps.requires_grad_()] if depth else [layer.weight]
        work.append((layer, maps, wanted, layer(maps).detach()))
    return lambda: [
        torch.autograd.grad(layer(maps), wanted, upstream) for layer, maps, wanted, upstream in work
    ]
