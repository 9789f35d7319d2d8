"""The size, speed and accuracy of the file in each of its forms, and the warp's share of its time."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.main_job.accuracy import SHOTS
from benchmarks.main_job.measured import DRAWS, Measured, resumed
from benchmarks.main_job.photos import Photos, grocery
from labelwarp.encoders.catalogue import DINOV2, find_encoders
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.dataset import Embedded, embed_dataset
from labelwarp.encoders.graph import encoder_graph
from labelwarp.encoders.student import as_student
from labelwarp.fitting.assessment import assess, decision_rule
from labelwarp.fitting.choice import WARPS, Fitted, fit_head
from labelwarp.fitting.duplicates import with_groups
from labelwarp.fitting.evidence import IGNORED, UNLABELLED
from labelwarp.images.decode import decode_each, refuse_damaged
from labelwarp.model_file.graph import Model, attach
from labelwarp.model_file.parity import head_graph
from labelwarp.model_file.runtime import open_session
from labelwarp.timing import alternate


class Form(NamedTuple):
    precision: str = "int8"
    encoder: str | None = None
    small: bool = False
    tune: bool = True

    @property
    def compute(self) -> Compute:
        return Compute("cpu", self.precision)


_FORMS = {
    "float32": Form("float32"),
    "int8, the default": Form(),
    "--small": Form(small=True),
    "--small, were it not tuned": Form(small=True, tune=False),
    "DINOv2 fitted alone": Form(encoder=DINOV2),
}


def forms(data: Path) -> Measured:
    table = Measured(
        "Balanced test accuracy on Grocery with its pool, over 5 draws. Each form is embedded in its own "
        f"precision. The range is the one stated at {SHOTS[-1]} labels a class.",
        ["", *(f"{shots} a class" for shots in SHOTS), "Mean range", "It held"],
    )
    for title, form in _FORMS.items():
        score = partial(_score, _in_form(grocery(data), form), form)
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
        embedded = _drawn(_in_form(grocery(data), form), form, shots=4, seed=0)
        fitted = fit_head(embedded.evidence)
        classes = fitted.classes
        scales = fitted.evidence.shipped(embedded.scales)
        model = Model(fitted.head, decision_rule(fitted, None), classes.taxonomy, classes.nodes, scales)
        encoders = encoder_graph(embedded.shipped, embedded.preprocessing, embedded.file_precision)
        content = attach(encoders, model).SerializeToString()
        (image,) = refuse_damaged(decode_each(embedded.dataset.images[:1], embedded.preprocessing))
        calls[title] = partial(open_session(content, "cpu", spin=False).run, None, {"images": image[None]})
        sizes[title], added[title] = len(content) / 1e6, _added_by_warps(model, fitted)
    times = {title: each.median_ms for title, each in alternate(calls, repeats=30, warmup=3).items()}
    for title, size in sizes.items():
        ratios = f"{size / sizes['float32']:.0%}", [times[title]], f"{times['float32'] / times[title]:.2f}×"
        table.add(title, [size], *ratios, *(f"{each / times[title]:.1%}" for each in added[title]))
    return table


def _in_form(photos: Photos, form: Form) -> Photos:
    embedded = embed_dataset(photos.embedded.dataset, find_encoders(form.encoder), form.compute)
    return replace(photos, embedded=embedded)


def _drawn(photos: Photos, form: Form, shots: int, seed: int) -> Embedded:
    """Every photo keeps its row, and those outside the draw are ignored."""
    (labelled, pool), labels = photos.draw(shots, seed), np.full(len(photos.truth), IGNORED)
    labels[labelled], labels[pool] = photos.truth[labelled], UNLABELLED
    evidence = with_groups(replace(photos.embedded.evidence, labels=labels), np.full(len(labels), -1))
    embedded = replace(photos.embedded, evidence=evidence)
    return as_student(embedded, form.compute, seed=0, tune=form.tune) if form.small else embedded


def _score(photos: Photos, form: Form, shots: int, seed: int) -> list[float]:
    """The accuracy, and the ends of the stated range: 0 and 100 if there is none."""
    fitted = fit_head(evidence := _drawn(photos, form, shots, seed).evidence)
    logits = fitted.head.logits(evidence.shipped(evidence.features[photos.test]))
    return [photos.accuracy(logits.argmax(axis=1), photos.test), *(assess(fitted).estimate or (0, 100))]


def _added_by_warps(model: Model, fitted: Fitted) -> list[float]:
    """Milliseconds, for the symmetric warp and the hinged one."""
    row = {"features": fitted.evidence.shipped(fitted.evidence.features[:1])}
    graphs = {str(warp): head_graph(replace(model, head=fitted.with_warp(warp))) for warp in WARPS}
    calls = {
        warp: partial(open_session(graph, "cpu", spin=False).run, None, row) for warp, graph in graphs.items()
    }
    none, *others = (each.median_ms for each in alternate(calls, repeats=200, warmup=5).values())
    return [each - none for each in others]
