"""The unlabelled images that are given apart from the labelled ones."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from labelwarp.errors import counted
from labelwarp.images.decode import Source
from labelwarp.readers.find import images_by_folder
from labelwarp.readers.label_formats import SUFFIXES
from labelwarp.readers.listing import Images, list_images
from labelwarp.readers.lookalikes import only_photos
from labelwarp.readers.notes import Notes
from labelwarp.readers.options import ReadOptions
from labelwarp.readers.roles import Entry, Roles


def with_pool(
    entries: Sequence[Entry[Source]], unlabelled: Images, options: ReadOptions, notes: Notes
) -> list[Entry[Source]]:
    """The entries, and then each image of the pool that is not among them."""
    real_folder = cache(os.path.realpath)

    def identity(image: Source) -> object:
        if not isinstance(image, Path):
            return id(image)
        return (
            os.path.realpath(image)
            if os.path.islink(image)  # noqa: PTH114 (pathlib raises on a name that is too long)
            else f"{real_folder(image.parent)}{os.sep}{image.name}"
        )

    known = {identity(entry.image) for entry in entries}
    pool = {identity(entry.image): entry for entry in _listed(unlabelled, options, notes)}
    if repeated := len(known & pool.keys()):
        notes.append(
            f"{counted(repeated, 'image')} of the unlabelled ones came with the labels too, and count once."
        )
    return [
        *entries,
        *(Entry(entry.image, group=entry.group) for key, entry in pool.items() if key not in known),
    ]


def _listed(unlabelled: Images, options: ReadOptions, notes: Notes) -> Iterator[Entry[Source]]:
    # The labelled table's columns and folder need not be this table's.
    options = replace(options, path_column=None, split_column="none", group_column=None, label_column=None)
    given = [unlabelled] if isinstance(unlabelled, str | os.PathLike) else unlabelled
    for entry in list_images(given, None, options, notes, with_labels=False):
        path = entry.image
        if isinstance(path, Path) and path.is_dir():
            found = only_photos(images_by_folder(path, notes), Roles(options.treat), notes)
            yield from (Entry(file) for files in found.values() for file in files)
        elif isinstance(path, Path) and path.suffix.lower() in SUFFIXES:
            yield from list_images(path, None, options, notes, with_labels=False)
        else:
            yield entry
