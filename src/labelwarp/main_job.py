"""The main job: from photos and what is known of their labels to one ONNX file and the truth about it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from labelwarp.encoders.dataset import embed_dataset
from labelwarp.encoders.export import export_classifier
from labelwarp.fit_options import FitOptions
from labelwarp.fitting.assessment import assess
from labelwarp.fitting.choice import fit_head
from labelwarp.model_file import Classifier
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.listing import Images
from labelwarp.readers.options import ReadOptions, read_options
from labelwarp.report.findings import Findings
from labelwarp.report.page import render_page


class Finished(NamedTuple):
    classifier: Classifier
    findings: Findings


def run(
    images: Images,
    labels: Iterable[Any] | None,
    known: Mapping[str, Any],
    reading: ReadOptions,
    options: FitOptions,
) -> Finished:
    dataset = read_dataset(images, labels, **known, options=reading)
    embedded = embed_dataset(
        dataset,
        *options.for_embedding(dataset),
        use_names=options.use_names,
        skip_damaged=reading.skip_damaged,
    )
    fitted = fit_head(embedded.evidence, options.forced_warp, seed=options.seed)
    findings = Findings(embedded, fitted, assess(fitted, embedded.test_labels, options.max_error))
    return Finished(export_classifier(*findings, render_page(findings)), findings)


def fit(
    images: Images,
    labels: Iterable[Any] | None = None,
    *,
    taxonomy: Any = None,
    unlabelled: Images = None,
    frequencies: Any = None,
    descriptions: Any = None,
    classes: Any = None,
    all_leaves: bool | None = None,
    encoders: Any = None,
    warp: str = "auto",
    max_error: float | None = None,
    use_names: bool = True,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    **reading: Any,
) -> Classifier:
    """Fit on a folder, a label table, a DataFrame, or images and their `labels`. All else is optional.

    The arguments are the options of `labelwarp fit`; `reading` takes those that say how to read the files.
    """
    known = {"taxonomy": taxonomy, "unlabelled": unlabelled, "frequencies": frequencies}
    known |= {"descriptions": descriptions, "classes": classes, "all_leaves": all_leaves}
    options = FitOptions(encoders, warp, max_error, use_names, seed, device, precision)
    return run(images, labels, known, read_options(reading), options).classifier
