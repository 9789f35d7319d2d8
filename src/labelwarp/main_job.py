"""The main job: from photos and what is known of their labels to one ONNX file and the truth about it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from labelwarp.fit_options import FitOptions
from labelwarp.keywords import FitKeywords, Knowledge, Labels, pick, takes
from labelwarp.model_file import Classifier
from labelwarp.readers.dataset import Dataset, read_dataset
from labelwarp.readers.listing import Images
from labelwarp.readers.notes import log_notes
from labelwarp.readers.options import ReadOptions
from labelwarp.report.findings import Findings
from labelwarp.report.page import render_page
from labelwarp.steps.embedding import check_dataset, embed_dataset
from labelwarp.steps.export import export_classifier
from labelwarp.steps.preparing import completed, prepare
from labelwarp.validation.assessment import assess
from labelwarp.validation.selection import fit_head

if TYPE_CHECKING:
    from pandas import DataFrame

    from labelwarp.readers.find import Pictures


class Finished(NamedTuple):
    classifier: Classifier
    findings: Findings


def run(
    images: Images,
    labels: Labels,
    known: Mapping[str, Any],
    reading: ReadOptions,
    options: FitOptions,
) -> Finished:
    """Read, fit, export."""
    dataset = read_dataset(images, labels, **known, options=reading, normal=options.normal)
    log_notes(list(dataset.notes))
    findings = fit_dataset(dataset, options, reading.skip_damaged)
    return Finished(export_classifier(*findings, render_page(findings), options.device), findings)


def fit_dataset(dataset: Dataset, options: FitOptions, skip_damaged: bool = False) -> Findings:
    """Embed, tune, fit, assess."""
    check_dataset(dataset, options)
    embedded = prepare(embed_dataset(dataset, options, skip_damaged), options)
    fitted = completed(fit_head(embedded.data, options.warp, seed=options.seed), embedded)
    assessment = assess(fitted, embedded.test_labels, options.max_error, embedded.drift, options.catch)
    return Findings(embedded, fitted, assessment)


@takes(FitKeywords)
def fit(images: "Pictures | DataFrame", labels: Labels = None, **options: Unpack[FitKeywords]) -> Classifier:
    """Fit an image classifier on a few labels and all that is known about them.

    Args:
        images: A folder of class folders, a label table, a DataFrame, or files, PIL images or arrays.
        labels: A class, a group or None for each of such images. Folders and tables bring their own.

    Returns:
        The classifier, with its `estimate`. Its `save` writes the ONNX file and the report.

    Example:
        >>> model = labelwarp.fit("photos", unlabelled="unsorted", max_error=10)
        >>> model.classes
        ('cat', 'dog')
        >>> model.save("model.onnx")
    """
    known, reading = pick(Knowledge, options), pick(ReadOptions, options)
    return run(images, labels, known, reading, pick(FitOptions, options)).classifier
