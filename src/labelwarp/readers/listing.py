"""Which image has which label: from folders, from a table, or from a program's lists."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError, listed, require_at_most
from labelwarp.images.decode import Source
from labelwarp.readers import limits
from labelwarp.readers.find import EXTENSIONS, folder_contents
from labelwarp.readers.folders import read_folders
from labelwarp.readers.in_memory import frame_rows, is_frame, read_sequences
from labelwarp.readers.label_formats import NoLabelsError
from labelwarp.readers.label_table import one_entry_each, read_label_file, read_label_table
from labelwarp.readers.notes import Doubt, Notes, log_notes
from labelwarp.readers.options import INFERRED, ReadOptions
from labelwarp.readers.roles import UNLABELLED, Entries, Entry, Roles, part_in
from labelwarp.readers.words import vocabulary, words
from labelwarp.taxonomy.names import folded

Images = Any
"""A folder, a label table, a DataFrame, a 4-D array, or a sequence of paths, PIL images and arrays."""

_TABLES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx")
_NOT_TABLES = (*EXTENSIONS, ".zip", ".tar", ".gz", ".tgz", ".7z", ".rar", ".pkl", ".parquet")
_NOT_LABELS = vocabulary("submission submissions prediction predictions readme license licence")
_MOST_TABLES = 10  # more are likely to be a file for each image
_GAPS = vocabulary("na n/a nan none null unknown ? - -1 #n/a")


@dataclass(frozen=True)
class Listing:
    """Three lists of one length. A part is "train", "val" or "test"; None means not given."""

    paths: list[Path]
    labels: list[str | None]
    parts: list[str | None]


def list_labelled(path: Path, options: ReadOptions = INFERRED) -> Listing:
    """List a folder of class folders or a label table, without opening the images. The notes are logged."""
    notes: Notes = []
    entries = _list_path(Path(path), options, notes)
    _note_doubtful_labels(entries, options, notes)
    log_notes(notes)
    return Listing([e.image for e in entries], [e.label for e in entries], [e.part for e in entries])


def list_images(
    images: Images,
    labels: Iterable[Any] | None,
    options: ReadOptions,
    notes: Notes,
    *,
    with_labels: bool = True,
) -> list[Entry[Source]]:
    is_path = isinstance(images, str | os.PathLike)
    if labels is not None and (is_path or is_frame(images)):
        raise LabelwarpError("Labels go with a list of images. A table's labels are in its label_column.")
    entries: Sequence[Entry[Source]]
    if is_path:
        entries = _list_path(Path(images), options, notes, with_labels)
    elif is_frame(images):
        rows = frame_rows(images)
        entries = read_label_table(
            "The DataFrame", "a table", rows, Path(), options, notes, with_labels=with_labels
        )
    else:
        entries = read_sequences(images, labels)
    require_few_images(len(entries))
    _note_doubtful_labels(entries, options, notes)
    return list(entries)


def require_few_images(count: int) -> None:
    require_at_most(count, limits.IMAGES, "images", "Give a sample of them.")


def _list_path(path: Path, options: ReadOptions, notes: Notes, with_labels: bool = True) -> Entries:
    if not path.exists():
        raise LabelwarpError(f"{path} does not exist. Give a folder of class folders, or a CSV of labels.")
    if path.is_dir():
        entries = read_folders(path, options.layout, Roles(options.treat), notes)
        return entries if options.layout else _with_tables_inside(path, entries, options, notes)
    if path.name.lower().endswith(_NOT_TABLES):
        raise LabelwarpError(
            f"{path} is neither a folder nor a table that we read. Give a folder of class folders "
            "(unpack an archive first), or a CSV of paths and labels."
        )
    return read_label_file(path, options, notes, with_labels=with_labels)


def _with_tables_inside(root: Path, entries: Entries, options: ReadOptions, notes: Notes) -> Entries:
    """Where a split has no class folders, a table beside its images or above them may label them."""
    roles, with_classes = Roles(options.treat), {entry.part for entry in entries if entry.label}
    bare = {entry.image: entry for entry in entries if entry.part not in with_classes}
    above = {folder for image in {file.parent: file for file in bare}.values() for folder in image.parents}
    folders = [f for f in sorted(above) if f.is_relative_to(root) and roles.of(f.name) != UNLABELLED]
    if not bare and (
        tables := [t for t in _tables_in(root) if re.search("label|metadata|annot", t.name.lower())]
    ):
        notes.append(
            Doubt(f"The labels are the folders' names. To use {tables[0]}, give it in place of {root}.")
        )
    found, labelled_by = [], defaultdict(set)
    for table in (table for folder in folders for table in _tables_in(folder)):
        read: Notes = []
        try:
            rows = read_label_file(table, replace(options, image_folder=table.parent), read)
        except NoLabelsError:
            continue
        rows = [row for row in rows if row.image in bare or not os.path.lexists(row.image)]
        if any(row.label and row.image in bare for row in rows):
            notes += read
            for row in rows:
                part = bare[row.image].part if row.image in bare else None
                found.append(row._replace(part=part or row.part or part_in(table.stem)[0]))
                labelled_by[row.image].add(table)
    if rivals := next((tables for tables in labelled_by.values() if len(tables) > 1), None):
        raise LabelwarpError(
            f"{listed(sorted(rivals))} label the same images. Give one of them in place of {root}."
        )
    return one_entry_each([*entries, *found], notes) if found else entries


def _tables_in(folder: Path) -> list[Path]:
    files = [folder / name for name in folder_contents(folder)[1] if name.lower().endswith(_TABLES)]
    by_suffix = [[file for file in files if file.suffix.lower() == suffix] for suffix in _TABLES]
    few = [file for same in by_suffix if len(same) <= _MOST_TABLES for file in same]
    return [file for file in few if not words(file.stem) & _NOT_LABELS]


def _note_doubtful_labels(entries: Sequence[Entry[Source]], options: ReadOptions, notes: Notes) -> None:
    labels, roles = sorted({entry.label for entry in entries if entry.label}), Roles(options.treat)
    spellings = defaultdict(list)
    for label in labels:
        spellings[folded(label)].append(label)
    if similar := [" and ".join(map(repr, names)) for names in spellings.values() if len(names) > 1]:
        notes.append(
            Doubt(
                f"These labels differ only in spelling; if they are one, spell them alike: {listed(similar)}."
            )
        )
    if gaps := [label for label in labels if label.lower() in _GAPS and not roles.given(label)]:
        remedy = f"If it marks unlabelled images, give --treat {gaps[0]}=unlabelled."
        notes.append(Doubt(f"{listed(map(repr, gaps))} is read as a class. {remedy}"))
