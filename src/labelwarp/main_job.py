"""The main job: from photos and what is known of their labels to one ONNX file and the truth about it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from labelwarp.encoders.export import export_classifier
from labelwarp.encoders.precision import checked_fit
from labelwarp.fit_options import FitOptions
from labelwarp.fitting.assessment import assess
from labelwarp.fitting.choice import fit_head
from labelwarp.model_file import Classifier
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.listing import Images
from labelwarp.readers.options import Location, ReadOptions, read_options
from labelwarp.report.findings import Findings
from labelwarp.report.page import render_page
from labelwarp.taxonomy import Taxonomy


class Finished(NamedTuple):
    classifier: Classifier
    findings: Findings


def run(
    images: Images,
    labels: Iterable[str | int | None] | None,
    known: Mapping[str, Any],
    reading: ReadOptions,
    options: FitOptions,
) -> Finished:
    """Read, embed, fit, assess, export."""
    dataset = read_dataset(images, labels, **known, options=reading)
    encoders, compute = options.for_embedding(dataset)
    embed = partial(options.embed, dataset, encoders, skip_damaged=reading.skip_damaged)
    embedded, fitted = checked_fit(
        embed, partial(fit_head, warp=options.forced_warp, seed=options.seed), compute
    )
    assessment = assess(fitted, embedded.test_labels, options.max_error)
    findings = Findings(embedded, fitted, assessment)
    classifier = export_classifier(embedded, fitted, assessment, render_page(findings), options.device)
    return Finished(classifier, findings)


def fit(
    images: Images,
    labels: Iterable[str | int | None] | None = None,
    *,
    taxonomy: Location | Taxonomy | None = None,
    unlabelled: Images = None,
    frequencies: Location | Mapping[str, float] | None = None,
    descriptions: Location | Mapping[str, str] | None = None,
    classes: Location | Iterable[str] | None = None,
    all_leaves: bool | None = None,
    encoders: Location | Sequence[Location] | None = None,
    warp: str = "auto",
    max_error: float | None = None,
    use_names: bool = True,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    small: bool = False,
    **reading: Any,
) -> Classifier:
    """Fit on a folder, a label table, a DataFrame, or images and their `labels`. All else is optional.

    The arguments are the options of `labelwarp fit`; `reading` takes those that say how to read the files.
    """
    known = {
        "taxonomy": taxonomy,
        "unlabelled": unlabelled,
        "frequencies": frequencies,
        "descriptions": descriptions,
        "classes": classes,
        "all_leaves": all_leaves,
    }
    options = FitOptions(encoders, warp, max_error, use_names, seed, device, precision, small)
    return run(images, labels, known, read_options(reading), options).classifier
