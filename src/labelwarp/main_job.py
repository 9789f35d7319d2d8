"""The main job: from photos and what is known of their labels to one ONNX file and the truth about it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from labelwarp.fit_options import FitOptions
from labelwarp.model_file import Classifier
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.listing import Images
from labelwarp.readers.notes import log_notes
from labelwarp.readers.options import Location, ReadOptions, read_options
from labelwarp.report.findings import Findings
from labelwarp.report.page import render_page
from labelwarp.steps.embedding import check_dataset, embed_dataset
from labelwarp.steps.export import export_classifier
from labelwarp.steps.precision import check_precision, too_coarse, with_checks
from labelwarp.steps.tuning import tune
from labelwarp.taxonomy import Taxonomy
from labelwarp.validation.assessment import assess
from labelwarp.validation.selection import fit_head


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
    """Read, embed, tune, fit, assess, export."""
    dataset = read_dataset(images, labels, **known, options=reading)
    log_notes(list(dataset.notes))
    check_dataset(dataset, options)
    embedded = tune(embed_dataset(dataset, options, reading.skip_damaged), options)
    fitted = fit_head(embedded.data, options.warp, seed=options.seed)
    checks = check_precision(embedded, fitted, options.device)
    if too_coarse(embedded, checks):
        options = replace(options, precision="float32")
        embedded = tune(embed_dataset(dataset, options, reading.skip_damaged), options)
        fitted = fit_head(embedded.data, options.warp, seed=options.seed)
    embedded = with_checks(embedded, checks)
    assessment = assess(fitted, embedded.test_labels, options.max_error, embedded.drift)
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
