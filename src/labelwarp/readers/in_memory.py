"""Images and labels that a program holds: sequences, arrays and DataFrames."""

import json
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import Source, as_source
from labelwarp.readers.label_columns import NO, YES
from labelwarp.readers.label_sets import joined, union
from labelwarp.readers.roles import Entry
from labelwarp.readers.tables import Rows, tidy
from labelwarp.readers.words import clean


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "itertuples")


def frame_rows(frame: Any) -> Rows:
    if frame.index.dtype.kind not in "iu" or frame.index.name is not None:  # the index may name the images
        frame = frame.reset_index(allow_duplicates=True)
    return tidy(map(_cell, row) for row in [frame.columns, *frame.itertuples(index=False, name=None)])


def _cell(value: Any) -> str:
    """A list is written as JSON, as labelling tools write theirs. An empty one says that no label holds."""
    if isinstance(value, list | tuple | set | frozenset) or getattr(value, "ndim", 0) == 1:
        return json.dumps({"labels": list(map(as_text, value))}) if len(value) else "[]"
    return as_text(value)


def read_sequences(images: Any, labels: Iterable[Any] | None, multi_label: bool) -> list[Entry[Source]]:
    if isinstance(images, Mapping) or not isinstance(images, Iterable):
        raise LabelwarpError(f"Give a folder, a table or a list of images, not a {type(images).__name__}.")
    if (shape := tuple(getattr(images, "shape", ())))[1:] and (len(shape) == 2 or shape[2:] in ((3,), (4,))):
        raise LabelwarpError(
            f"An array of shape {shape} is one image. Give a list, or the shape (n, H, W, 3)."
        )
    sources = [as_source(image) for image in images]
    if labels is None:
        return [Entry(source) for source in sources]
    if isinstance(labels, str | Mapping) or not isinstance(labels, Iterable) or is_frame(labels):
        raise LabelwarpError(
            f"The labels are a {type(labels).__name__}. Give a list with one for each image."
        )
    if len(labels := list(labels)) != len(sources):
        raise LabelwarpError(
            f"There are {len(sources):,} images and {len(labels):,} labels. Give None where there is none."
        )
    if multi_label:
        rows = [[as_text(each).lower() for each in label] for label in labels if np.ndim(label)]
        if len({len(row) for row in rows}) == 1 and rows[0][1:] and {*chain(*rows)} <= YES | NO:
            raise LabelwarpError(
                "Rows of 0 and 1 name no labels. Give lists of names, or a DataFrame with headings."
            )
        return [Entry(source, _label_set(label)) for source, label in zip(sources, labels, strict=True)]
    if several := [label for label in labels if np.ndim(label) or isinstance(label, set)]:
        raise LabelwarpError(
            f"{several[0]!r:.60} is not one label. Give one for each image, or multi_label=True."
        )
    return [
        Entry(source, clean(as_text(label)) or None) for source, label in zip(sources, labels, strict=True)
    ]


def _label_set(given: Any) -> str | None:
    """From a list of labels, a mapping of labels to yes, no or None, or a text such as `a;b`."""
    if isinstance(given, Mapping):
        said = {clean(as_text(name)): as_text(value).lower() for name, value in given.items()}
        if wrong := sorted(set(said.values()) - YES - NO):
            raise LabelwarpError(f"{wrong[0]!r} is neither yes nor no. Give each label True, False or None.")
        return joined((name for name in said if said[name] in YES), (name for name in said if not said[name]))
    if not (np.ndim(given) or isinstance(given, set | frozenset)):
        return union([text]) if (text := clean(as_text(given))) else None
    return joined(filter(None, (clean(as_text(each)) for each in given)))


def as_text(value: Any) -> str:
    """A gap is empty, and 1.0 is `1`."""
    if isinstance(value, str):
        return str(value)
    if getattr(value, "shape", None) == ():
        value = value.item()
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
