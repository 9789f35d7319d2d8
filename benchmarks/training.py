"""What the warp adds to a training step."""

from collections.abc import Callable
from itertools import count

import torch

from benchmarks.features import CurrentRun, current_run
from benchmarks.harness import Comparison, Row, compare
from labelwarp.tasks.fewshot.insertion import insert_warp, probe_features
from labelwarp.tasks.fewshot.objective import EpisodicObjective
from labelwarp.tasks.interface import Context
from labelwarp.training.loop import make_optimiser, take_step

TARGET = 1.15
_PAPER_EPISODES: dict[str, object] = {"ways": 5, "shots": 5, "queries": 5, "per_step": 8}
_CPU_EPISODES: dict[str, object] = {"ways": 20, "shots": 3, "queries": 3, "per_step": 1}


def run(device: torch.device) -> list[Comparison]:
    current = current_run(device)
    # Eight anchors for each of 64 classes is the nearest to 500. `steps` is a floor, raised to what δ needs.
    warp: dict[str, object] = {"enabled": True, "delta": 20.0, "compile": True}
    return [
        _compare_steps(
            current, current.changed(episodes=episodes, warp=warp | {"anchors_per_class": anchors})
        )
        for episodes, anchors in ((_PAPER_EPISODES, 8), (_CPU_EPISODES, 5))
    ]


def stepper(objective: EpisodicObjective, context: Context) -> Callable[[], object]:
    """One training step a call, none of which refreshes the anchors."""
    optimiser = make_optimiser(objective.model, context.settings.finetune)
    steps = (step for step in count() if step % context.settings.warp.refresh_every)
    return lambda: take_step(objective, optimiser, next(steps), (0,))


def _compare_steps(current: CurrentRun, context: Context) -> Comparison:
    plain, warped = (EpisodicObjective(context, current.split, current.model()) for _ in range(2))
    insert_warp(context, current.split, warped, current.taxonomy)
    assert warped.model.warping is not None
    layer, every = warped.model.warping.layer, context.settings.warp.refresh_every
    error = float(layer.residual(probe_features(warped, current.split)).max())

    contenders = {"baseline": stepper(plain, context), "+W": stepper(warped, context)}
    timings = compare(
        contenders | {"anchor refresh": warped.refresh_anchors}, device=context.device, repeats=21
    )
    ratio = (timings["+W"].median_ms + timings["anchor refresh"].median_ms / every) / timings[
        "baseline"
    ].median_ms
    rows = [
        Row("baseline", timings["baseline"]),
        Row("+W", timings["+W"], error, f"{layer.steps} BFGS steps, compiled"),
        Row("anchor refresh", timings["anchor refresh"], note=f"once in {every} steps"),
    ]
    title = f"Training step, {plain.batch_size} images, {len(layer.anchors)} anchors"
    return Comparison(title, rows, ratio, f"+W with its refresh ≤ {TARGET}× the baseline", ratio <= TARGET)
