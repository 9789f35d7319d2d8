"""The size, speed and accuracy of the file in each of its forms, and the warp's share of its time."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.main_job.accuracy import SHOTS
from benchmarks.main_job.measured import DRAWS, Measured
from benchmarks.main_job.photos import Photos, grocery
from labelwarp.encoders.catalogue import DINOV2, find_encoders
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.dataset import embed_dataset
from labelwarp.encoders.graph import encoder_graph
from labelwarp.fitting.assessment import decision_rule
from labelwarp.fitting.choice import WARPS, Fitted, fit_head
from labelwarp.images.decode import decode_each, refuse_damaged
from labelwarp.model_file.graph import Model, attach
from labelwarp.model_file.parity import head_graph
from labelwarp.model_file.runtime import open_session
from labelwarp.timing import alternate

_FORMS = {
    "float32": (None, "float32", False),
    "int8, the default": (None, "int8", False),
    "--small": (None, "int8", True),
    "DINOv2 fitted alone": (DINOV2, "int8", False),
}


def forms(data: Path) -> Measured:
    table = Measured(
        "Balanced test accuracy on Grocery with its pool, over 5 draws. Each form is embedded in its own "
        "precision.",
        ["", *(f"{shots} a class" for shots in SHOTS)],
    )
    for title, form in _FORMS.items():
        photos = _in_form(grocery(data), *form)
        fits = ([fit_head(photos.evidence(*photos.draw(shots, seed))) for seed in DRAWS] for shots in SHOTS)
        table.add(title, *([photos.score(fitted.head) for fitted in drawn] for drawn in fits))
    return table


def costs(data: Path) -> Measured:
    table = Measured(
        "The Grocery model in ONNX Runtime, one decoded photo at a time. A warp's share is the time that it "
        "adds to the head's graph, over that of the whole file.",
        ["", "MB", "Size", "ms", "Speed", "Symmetric warp", "Hinged warp"],
    )
    calls, sizes, added = {}, {}, {}
    for title, form in list(_FORMS.items())[:3]:
        photos = _in_form(grocery(data), *form)
        fitted = fit_head(photos.evidence(*photos.draw(4, 0)))
        embedded, classes = photos.embedded, fitted.classes
        scales = fitted.evidence.shipped(embedded.scales)
        model = Model(fitted.head, decision_rule(fitted, None), classes.taxonomy, classes.nodes, scales)
        encoders = encoder_graph(embedded.shipped, embedded.preprocessing, embedded.file_precision)
        content = attach(encoders, model).SerializeToString()
        (image,) = refuse_damaged(decode_each(embedded.dataset.images[:1], embedded.preprocessing))
        calls[title] = partial(open_session(content, "cpu").run, None, {"images": image[None]})
        sizes[title], added[title] = len(content) / 1e6, _added_by_warps(model, fitted)
    times = {title: each.median_ms for title, each in alternate(calls, repeats=30, warmup=3).items()}
    for title, size in sizes.items():
        ratios = f"{size / sizes['float32']:.0%}", [times[title]], f"{times['float32'] / times[title]:.2f}×"
        table.add(title, [size], *ratios, *(f"{each / times[title]:.1%}" for each in added[title]))
    return table


def _in_form(photos: Photos, encoder: str | None, precision: str, small: bool) -> Photos:
    dataset, compute = photos.embedded.dataset, Compute("cpu", precision)
    return replace(photos, embedded=embed_dataset(dataset, find_encoders(encoder), compute, small=small))


def _added_by_warps(model: Model, fitted: Fitted) -> list[float]:
    """Milliseconds, for the symmetric warp and the hinged one."""
    row = {"features": fitted.evidence.shipped(fitted.evidence.features[:1])}
    graphs = {str(warp): head_graph(replace(model, head=fitted.with_warp(warp))) for warp in WARPS}
    calls = {warp: partial(open_session(graph, "cpu").run, None, row) for warp, graph in graphs.items()}
    none, *others = (each.median_ms for each in alternate(calls, repeats=200, warmup=5).values())
    return [each - none for each in others]
