"""Finding the images that are missing or cannot be decoded, before any work is spent on the others."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from labelwarp.errors import LabelwarpError, counted, listed
from labelwarp.images.decode import Damaged, Preprocessing, Source, decode_each, describe, name_of
from labelwarp.readers.notes import LeftOut, Notes

_THUMBNAIL = 8  # A JPEG is then decoded at an eighth of its size, and still read to its end.


def missing_files(images: Sequence[Source]) -> dict[int, Damaged]:
    files = ((row, image) for row, image in enumerate(images) if isinstance(image, Path))
    missing = {row: Damaged(file, "no such file") for row, file in files if not os.path.isfile(file)}  # noqa: PTH113
    if missing and len(missing) == len(images):
        raise LabelwarpError(
            f"{images[0]} does not exist, nor does any image that is given with it. Check the path. "
            "A table's paths are absolute or relative to the table's folder, unless you give --image-folder."
        )
    return missing


def undecodable(
    images: Sequence[Source], suspects: Iterable[int], recipe: Preprocessing
) -> dict[int, Damaged]:
    rows = [int(row) for row in suspects]
    outcomes = decode_each([images[row] for row in rows], replace(recipe, size=_THUMBNAIL))
    return {
        row: Damaged(name_of(images[row], row), outcome.reason)
        for row, outcome in zip(rows, outcomes, strict=True)
        if isinstance(outcome, Damaged)
    }


def sound_rows(count: int, damaged: Mapping[int, Damaged], skip: bool, notes: Notes) -> list[int]:
    if damaged and (not skip or len(damaged) == count):
        remedy = "Replace or remove what is listed" + (", or give --skip-damaged." if not skip else ".")
        raise LabelwarpError(f"{describe(list(damaged.values()))}\n{remedy}")
    if damaged:
        paths = listed((found.path for found in damaged.values()), 5)
        notes.append(LeftOut(f"Skipped {counted(len(damaged), 'damaged image')}: {paths}."))
    return [row for row in range(count) if row not in damaged]
