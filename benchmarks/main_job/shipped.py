"""The size, speed and accuracy of the file in each of its forms, and the warp's share of its time."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.main_job.accuracy import SHOTS
from benchmarks.main_job.measured import DRAWS, Measured, resumed
from benchmarks.main_job.photos import Photos, grocery, score_of
from labelwarp.encoders.catalogue import DINOV2
from labelwarp.encoders.graph import encoder_graph
from labelwarp.images.decode import decode_each, refuse_damaged
from labelwarp.model_file.graph import Model, attach, head_graph
from labelwarp.model_file.runtime import open_session
from labelwarp.timing import alternate
from labelwarp.validation.assessment import decision_rule
from labelwarp.validation.selection import WARPS, Fitted

_FORMS: dict[str, dict[str, Any]] = {
    "float32": {"precision": "float32"},
    "int8, the default": {"precision": "int8"},
    "--small": {"precision": "int8", "small": True},
    "DINOv2 fitted alone": {"precision": "int8", "encoders": DINOV2},
}


def forms(data: Path) -> Measured:
    table = Measured(
        "Balanced test accuracy on Grocery with its pool, over 5 draws. Each form is embedded in its own "
        f"precision. The range is the one stated at {SHOTS[-1]} labels a class.",
        ["", *(f"{shots} a class" for shots in SHOTS), "Mean range", "It held"],
    )
    for title, form in _FORMS.items():
        score = partial(_score, grocery(data), form)
        runs = np.array(
            [
                [resumed(f"{title} {shots} {seed}", partial(score, shots, seed)) for seed in DRAWS]
                for shots in SHOTS
            ]
        )
        accuracy, low, high = runs[-1].T
        held = f"{np.sum((low <= accuracy) & (accuracy <= high))} of {len(DRAWS)}"
        table.add(title, *runs[..., 0].tolist(), f"{low.mean():.0f} to {high.mean():.0f}", held)
    return table


def costs(data: Path) -> Measured:
    table = Measured(
        "The Grocery model in ONNX Runtime, one decoded photo at a time. A warp's share is the time that it "
        "adds to the head's graph, over that of the whole file.",
        ["", "MB", "Size", "ms", "Speed", "Symmetric warp", "Hinged warp"],
    )
    calls, sizes, added = {}, {}, {}
    for title, form in list(_FORMS.items())[:3]:
        photos = grocery(data)
        embedded, fitted, _ = photos.fit(*photos.draw(4, 0), warp="compare", device="cpu", **form)
        classes = fitted.classes
        model = Model(
            fitted.head, decision_rule(fitted, None), classes.taxonomy, classes.nodes, embedded.scales
        )
        encoders = encoder_graph(embedded.encoders, embedded.preprocessing, form["precision"])
        content = attach(encoders, model).SerializeToString()
        (image,) = refuse_damaged(decode_each(embedded.dataset.images[:1], embedded.preprocessing))
        calls[title] = partial(open_session(content, "cpu", spin=False).run, None, {"images": image[None]})
        sizes[title], added[title] = len(content) / 1e6, _added_by_warps(model, fitted)
    times = {title: each.median_ms for title, each in alternate(calls, repeats=30, warmup=3).items()}
    for title, size in sizes.items():
        ratios = f"{size / sizes['float32']:.0%}", [times[title]], f"{times['float32'] / times[title]:.2f}×"
        table.add(title, [size], *ratios, *(f"{each / times[title]:.1%}" for each in added[title]))
    return table


def _score(photos: Photos, form: dict[str, Any], shots: int, seed: int) -> list[float]:
    """The accuracy, and the ends of the stated range: 0 and 100 if there is none."""
    findings = photos.fit(*photos.draw(shots, seed), device="cpu", **form)
    return [score_of(findings), *(findings.assessment.estimate or (0, 100))]


def _added_by_warps(model: Model, fitted: Fitted) -> list[float]:
    """Milliseconds, for the symmetric warp and the hinged one."""
    row = {"features": fitted.data.features[:1]}
    graphs = {
        str(warp): head_graph(replace(model, head=fitted.with_warp(warp)), row["features"].shape[1])
        for warp in WARPS
    }
    calls = {
        warp: partial(open_session(graph, "cpu", spin=False).run, None, row) for warp, graph in graphs.items()
    }
    none, *others = (each.median_ms for each in alternate(calls, repeats=200, warmup=5).values())
    return [each - none for each in others]
