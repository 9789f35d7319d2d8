"""Reading the photos of `--normal` where no fault has a label to learn from."""

import os
from collections.abc import Sequence
from pathlib import Path

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.listing import Images
from labelwarp.readers.marks import OUTSIDE
from labelwarp.readers.notes import Notes
from labelwarp.readers.roles import UNLABELLED, Entry, Image, Roles
from labelwarp.taxonomy.classes import ABNORMAL
from labelwarp.taxonomy.labels import spelling


def of_normal_alone(
    entries: Sequence[Entry[Image]], normal: str, notes: Notes
) -> tuple[list[Entry[Image]], list[str]] | None:
    """Make two classes, `normal` and abnormal. Return None if another class has a label outside the test."""
    taught = {entry.label for entry in entries if entry.label and entry.part != "test"}
    if {spelling(label) for label in taught} - {spelling(normal)}:
        return None
    if not taught:
        raise LabelwarpError(
            f"No training photo has the label {normal!r}. Put the normal photos into a folder of that name."
        )
    name = min(taught)
    faults = {entry.label for entry in entries if entry.label and spelling(entry.label) != spelling(name)}
    if faults:
        notes.append(
            f"No fault is labelled for training, so these are all {ABNORMAL}: {listed(sorted(faults))}."
        )

    def relabelled(entry: Entry[Image]) -> Entry[Image]:
        if entry.label in faults or entry.state == OUTSIDE:
            return entry._replace(label=ABNORMAL, state=None)
        return entry._replace(label=entry.label and name)

    return list(map(relabelled, entries)), [name, ABNORMAL]


def with_folder_as_label(
    entries: list[Entry[Image]], images: Images, normal: str, roles: Roles
) -> list[Entry[Image]]:
    """Photos without any label are normal if their folder has that name, or if a program lists them."""
    root = Path(images) if isinstance(images, str | os.PathLike) else None
    if any(entry.label for entry in entries) or (root and spelling(root.resolve().name) != spelling(normal)):
        return entries

    def is_set_aside(entry: Entry[Image]) -> bool:
        folders = Path(os.path.relpath(str(entry.image), root)).parents[:-1] if root else ()
        return any(UNLABELLED in (roles.of(each.name), roles.given(each.as_posix())) for each in folders)

    return [entry if is_set_aside(entry) else entry._replace(label=normal) for entry in entries]
