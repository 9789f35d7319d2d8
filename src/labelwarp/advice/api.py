"""`labelwarp.suggest`, `doubts` and `discover`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from labelwarp.advice.adviser import Adviser, Discovery, Doubt, Suggestion
from labelwarp.advice.picks import MOST_PICKS
from labelwarp.advice.several import adviser_of
from labelwarp.errors import LabelwarpError
from labelwarp.fit_options import FitOptions
from labelwarp.keywords import AdviceKeywords, Knowledge, Labels, pick, takes
from labelwarp.readers.dataset import Dataset, read_dataset
from labelwarp.readers.listing import Images
from labelwarp.readers.notes import log_notes
from labelwarp.readers.options import ReadOptions
from labelwarp.steps.details import with_details
from labelwarp.steps.embedding import embed_dataset

__all__ = ["Discovery", "Doubt", "Suggestion", "discover", "doubts", "suggest"]

if TYPE_CHECKING:
    from pandas import DataFrame

    from labelwarp.readers.find import Pictures


@takes(AdviceKeywords)
def suggest(
    images: "Pictures | DataFrame",
    labels: Labels = None,
    *,
    count: int = 20,
    **options: Unpack[AdviceKeywords],
) -> list[Suggestion]:
    """Pick the unlabelled photos whose labels would help most.

    Args:
        images: The photos, as for `fit`.
        labels: Their labels, as for `fit`.
        count: How many to pick.

    Returns:
        The suggestions, in the order to label them. About one in four is random, to test the model fairly.

    Example:
        >>> len(labelwarp.suggest("photos", unlabelled="unsorted", count=5))
        5
    """
    return suggested(images, labels, *_sorted(options), count)[1]


@takes(AdviceKeywords)
def doubts(
    images: "Pictures | DataFrame",
    labels: Labels = None,
    *,
    count: int | None = None,
    **options: Unpack[AdviceKeywords],
) -> list[Doubt]:
    """Find the labels that look wrong.

    Args:
        images: The photos, as for `fit`.
        labels: Their labels, as for `fit`.
        count: How many to list. By default, all for which another class is four times as likely.

    Returns:
        The doubts, worst first.

    Example:
        >>> worst = labelwarp.doubts("photos", count=1)[0]
        >>> sorted([worst.label.label, worst.guess.label])
        ['cat', 'dog']
    """
    return doubted(images, labels, *_sorted(options), count)[1]


@takes(AdviceKeywords)
def discover(
    images: "Pictures | DataFrame", labels: Labels = None, **options: Unpack[AdviceKeywords]
) -> list[Discovery]:
    """Find groups of unlabelled photos that may be a new class. It needs no labels and no classes.

    Args:
        images: The photos, as for `fit`.
        labels: Their labels, as for `fit`.

    Returns:
        The groups, the likeliest new class first.

    Example:
        >>> group = labelwarp.discover("photos", unlabelled=["unsorted", "more"])[0]
        >>> {image.parent.name for image in group.images}
        {'lynx'}
    """
    return discovered(images, labels, *_sorted(options))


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
    _require_unlabelled(dataset)
    embedded = embed_dataset(dataset, options, reading.skip_damaged)
    return embedded.dataset, adviser_of(embedded, options.seed).suggestions(count)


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
    embedded = embed_dataset(dataset, options, reading.skip_damaged)
    return embedded.dataset, adviser_of(with_details(embedded, options.seed), options.seed).doubts(count)


def discovered(
    images: Images, labels: Labels, known: Mapping[str, Any], reading: ReadOptions, options: FitOptions
) -> list[Discovery]:
    if reading.multi_label:
        raise LabelwarpError("discover looks for classes of one label an image. Leave out --multi-label.")
    dataset = read_dataset(images, labels, **known, options=reading, needs_classes=False)
    log_notes(list(dataset.notes))
    _require_unlabelled(dataset)
    return Adviser(embed_dataset(dataset, options, reading.skip_damaged), options.seed).discoveries


def with_every_leaf(known: Mapping[str, Any]) -> dict[str, Any]:
    """Make every leaf a class unless told not to: while labelling goes on, some have not been met yet."""
    return {**known, "all_leaves": known.get("all_leaves") is not False}


def _sorted(options: AdviceKeywords) -> tuple[Knowledge, ReadOptions, FitOptions]:
    return pick(Knowledge, options), pick(ReadOptions, options), pick(FitOptions, options)


def _require_unlabelled(dataset: Dataset) -> None:
    rows = zip(dataset.labels, dataset.outside, dataset.parts, strict=True)
    if all(label or outside or part == "test" for label, outside, part in rows):
        raise LabelwarpError("Every photo has a label. Give photos without one, with --unlabelled FOLDER.")


def _require_count(count: int, most: int | None = None) -> None:
    if not isinstance(count, int | np.integer) or count < 1:
        raise LabelwarpError(f"The count is {count!r}; it must be a whole number, 1 or more.")
    if most is not None and count > most:
        raise LabelwarpError(f"The count is {count:,}; at most {most:,} photos are suggested at a time.")
