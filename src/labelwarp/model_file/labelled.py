"""Choosing, among a user's labelled images, those that score a model and those that extend it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from labelwarp.errors import LabelwarpError, counted, listed
from labelwarp.images.decode import Source
from labelwarp.images.digest import fingerprint
from labelwarp.model_file.metadata import read_taxonomy
from labelwarp.readers.dataset import Dataset
from labelwarp.readers.notes import Caution, UnknownLabels
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import ABNORMAL, Classes


class Examination(NamedTuple):
    images: list[Source]
    truth: np.ndarray  # (n,): a class of the model, or −1 for none. Or else the tags (n, classes)
    notes: list[str]


def stored_classes(names: tuple[str, ...], properties: Mapping[str, str]) -> Classes:
    """Read a model's classes and their taxonomy. One that was added without a node becomes a root."""
    taxonomy, nodes = read_taxonomy(properties) if names else (None, ())
    placed = tuple(node or name for node, name in zip(nodes, names, strict=True))
    if taxonomy is None:
        return Classes(names, placed, Taxonomy.flat(placed or ["no class"]))
    stored = taxonomy.to_dict()
    return Classes(
        names, placed, Taxonomy.from_dict(stored | {"nodes": [*dict.fromkeys([*taxonomy.nodes, *placed])]})
    )


def examination(dataset: Dataset, seen: Sequence[str], normal: str | None) -> Examination:
    """Choose the images to score: the test split, else the validation one. `seen` are fingerprints."""
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(dataset.classes.names)}
    notes, outside, classes = list(dataset.notes), dataset.outside, dataset.classes
    rows = [row for row, label in enumerate(dataset.labels) if label or outside[row]]
    numbers[None] = -1 if normal is None else numbers.get(ABNORMAL, -1)
    if dataset.tags is not None:
        numbers = dict.fromkeys(dataset.labels, 0)
    elif normal is not None:
        others = {label for label in dataset.labels if label and label not in numbers}
        if faults := sorted(label for label in others if numbers[normal] not in classes.members(label)):
            notes = [note for note in notes if not isinstance(note, UnknownLabels)]
            notes.append(f"These labels count as {ABNORMAL}: {listed(faults, 5)}.")
            numbers |= dict.fromkeys(faults, numbers[None])
    parts = {dataset.parts[row] for row in rows}
    if len(parts) > 1 and (part := next((part for part in ("test", "val") if part in parts), None)):
        rows = [row for row in rows if dataset.parts[row] == part]
        notes.append(f"Only the {part} split is scored.")
    left_out = [dataset.labels[row] for row in rows if dataset.labels[row] not in numbers]
    if len(left_out) == len(rows):
        raise LabelwarpError(
            f"None of the labels ({listed(sorted(set(map(str, left_out))), 3)}) is a class of the model, "
            f"which has {listed(dataset.classes.names, 3)}. Label the images with its classes."
        )
    if left_out:
        notes.append(
            Caution(f"Left out: {counted(len(left_out), 'image')} whose label is not one class of the model.")
        )
    rows = [row for row in rows if dataset.labels[row] in numbers]
    images, fitted_on = [dataset.images[row] for row in rows], set(seen)
    if fitted_on and (known := sum(fingerprint(image) in fitted_on for image in images)):
        notes.append(
            Caution(f"The model was fitted on {known:,} of these {len(rows):,} images, which flatters it.")
        )
    if dataset.tags is None:
        return Examination(images, np.array([numbers[dataset.labels[row]] for row in rows]), notes)
    if not ((dataset.tags[rows] == 1).any(axis=0) & (dataset.tags[rows] == 0).any(axis=0)).any():
        raise LabelwarpError(
            f"No label of the model, such as {dataset.classes.names[0]}, is on some images and not on "
            "others. Give such images."
        )
    return Examination(images, dataset.tags[rows], notes)


def support_images(dataset: Dataset) -> tuple[list[Source], list[str]]:
    """Choose the images to add, and their labels: all but the test and validation splits."""
    found = zip(dataset.images, dataset.labels, dataset.parts, strict=True)
    chosen = [(image, label) for image, label, part in found if label and part in (None, "train")]
    if not chosen:
        raise LabelwarpError(
            "No labelled image is for training. Put each class's images in a folder of its own."
        )
    classes = dataset.classes
    if coarse := sorted(
        {label for _, label in chosen if label not in classes.names and classes.members(label)}
    ):
        raise LabelwarpError(
            f"{listed(map(repr, coarse))} lies above classes of the model. Give those images a class."
        )
    return [image for image, _ in chosen], [label for _, label in chosen]
