"""`labelwarp.suggest` and `labelwarp.doubts`."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from labelwarp.advice.adviser import Adviser, Doubt, Suggestion
from labelwarp.advice.picks import MOST_PICKS
from labelwarp.encoders.features import Progress
from labelwarp.errors import LabelwarpError
from labelwarp.fit_options import FitOptions
from labelwarp.readers.dataset import Dataset, read_dataset
from labelwarp.readers.listing import Images
from labelwarp.readers.notes import log_notes
from labelwarp.readers.options import ReadOptions, read_options
from labelwarp.steps.embedding import Embedded, embed_dataset

__all__ = ["Doubt", "Suggestion", "doubts", "suggest"]

Labels = Iterable[str | int | None] | None
_KNOWN = ("taxonomy", "unlabelled", "frequencies", "descriptions", "classes", "all_leaves")


def suggest(images: Images, labels: Labels = None, *, count: int = 20, **inputs: Any) -> list[Suggestion]:
    """The `count` unlabelled photos whose labels would help most. `inputs` are the arguments of `fit`."""
    return suggested(images, labels, *_sorted(inputs), count)[1]


def doubts(images: Images, labels: Labels = None, *, count: int | None = None, **inputs: Any) -> list[Doubt]:
    """The labels that look wrong, worst first; or the `count` worst. `inputs` are the arguments of `fit`."""
    return doubted(images, labels, *_sorted(inputs), count)[1]


def suggested(
    images: Images,
    labels: Labels,
    known: Mapping[str, Any],
    reading: ReadOptions,
    options: FitOptions,
    count: int,
) -> tuple[Dataset, list[Suggestion]]:
    _require_count(count, MOST_PICKS)
    dataset = read_dataset(images, labels, **with_every_leaf(known), options=reading)
    log_notes(list(dataset.notes))
    if all(label or part == "test" for label, part in zip(dataset.labels, dataset.parts, strict=True)):
        raise LabelwarpError("Every photo has a label. Give photos without one, with --unlabelled FOLDER.")
    embedded = embed_for_advice(dataset, reading, options)
    return embedded.dataset, Adviser(embedded, options.seed).suggestions(count)


def doubted(
    images: Images,
    labels: Labels,
    known: Mapping[str, Any],
    reading: ReadOptions,
    options: FitOptions,
    count: int | None,
) -> tuple[Dataset, list[Doubt]]:
    if count is not None:
        _require_count(count)
    dataset = read_dataset(images, labels, **known, options=reading)
    log_notes(list(dataset.notes))
    embedded = embed_for_advice(dataset, reading, options)
    return embedded.dataset, Adviser(embedded, options.seed).doubts(count)


def with_every_leaf(known: Mapping[str, Any]) -> dict[str, Any]:
    """While labelling goes on, a leaf without a label is one that has not been met yet."""
    return {**known, "all_leaves": known.get("all_leaves") is not False}


def embed_for_advice(
    dataset: Dataset, reading: ReadOptions, options: FitOptions, progress: Progress | None = None
) -> Embedded:
    return embed_dataset(dataset, options, reading.skip_damaged, progress)


def _sorted(inputs: dict[str, Any]) -> tuple[dict[str, Any], ReadOptions, FitOptions]:
    known = {name: inputs.pop(name) for name in _KNOWN if name in inputs}
    choices = {each.name: inputs.pop(each.name) for each in fields(FitOptions) if each.name in inputs}
    return known, read_options(inputs), FitOptions(**choices)


def _require_count(count: int, most: int | None = None) -> None:
    if not isinstance(count, int | np.integer) or count < 1:
        raise LabelwarpError(f"The count is {count!r}; it must be a whole number, 1 or more.")
    if most is not None and count > most:
        raise LabelwarpError(f"The count is {count:,}; at most {most:,} photos are suggested at a time.")
