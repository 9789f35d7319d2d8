"""Which image has which label: from folders, from a table, or from a program's lists."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError, listed
from labelwarp.images.decode import Source
from labelwarp.readers import limits
from labelwarp.readers.answers.reading import (
    find_answer_tables,
    is_answer_table,
    is_copy_of_answers,
    with_answers,
    with_nested_answers,
)
from labelwarp.readers.answers.store import LabelStore
from labelwarp.readers.find import EXTENSIONS
from labelwarp.readers.folders import read_folders
from labelwarp.readers.in_memory import frame_rows, is_frame, read_sequences
from labelwarp.readers.label_table import read_label_file, read_label_table
from labelwarp.readers.lookalikes import with_versions_grouped
from labelwarp.readers.marks import without_outsiders
from labelwarp.readers.notes import Caution, Notes, log_notes
from labelwarp.readers.options import INFERRED, NO_COLUMN, ReadOptions
from labelwarp.readers.roles import Entries, Entry, Roles
from labelwarp.readers.tables_inside import Skip, with_tables_inside
from labelwarp.readers.words import vocabulary
from labelwarp.taxonomy.labels import spelling

Images = Any
"""A folder, a label table, a DataFrame, a 4-D array, or a sequence of paths, PIL images and arrays."""

_NOT_TABLES = (*EXTENSIONS, ".zip", ".tar", ".gz", ".tgz", ".7z", ".rar", ".pkl", ".parquet")
_GAPS = vocabulary("na none null unknown - -1")


@dataclass(frozen=True)
class Listing:
    """Three lists of one length. A part is "train", "val" or "test"; None means not given."""

    paths: list[Path]
    labels: list[str | None]
    parts: list[str | None]


def list_labelled(path: Path, options: ReadOptions = INFERRED) -> Listing:
    """List a folder of class folders or a label table, without opening the images. The notes are logged."""
    notes: Notes = []
    entries = without_outsiders(_list_path(Path(path), options, notes), notes)
    _note_gaps(entries, options, notes)
    _note_spellings(entries, notes)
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
        entries = read_sequences(images, labels, options.multi_label and with_labels)
    limits.require_few_images(len(entries))
    _note_gaps(entries, options, notes)
    return with_versions_grouped(entries, notes)


def list_source(store: LabelStore, notes: Notes) -> Entries:
    """The photos and labels that lie under a store's answers. Copies of its table are passed over."""
    if store.is_own_source:
        return []
    options, table = replace(store.source_options, answers=store.path), store.path.resolve()
    entries = _as_given(
        store.source,
        options,
        notes,
        lambda file: file.resolve() == table or is_answer_table(file) or is_copy_of_answers(file),
    )
    return with_nested_answers(find_answer_tables(store.source, options).nested, entries, options, notes)


def _list_path(path: Path, options: ReadOptions, notes: Notes, with_labels: bool = True) -> Entries:
    """The labels of a folder or a table, with the page's answers on top. Every command reads through this."""
    if not path.exists():
        raise LabelwarpError(f"{path} does not exist. Give a folder of class folders, or a CSV of labels.")
    own, nested, strays = find_answer_tables(path, options) if with_labels else (None, [], [])
    for table in strays if own is None else ():
        notes.append(Caution(f"If the answers in {table} are for these photos, give --answers {table}."))
    if own is not None:
        store = LabelStore(own, path, options)
        asked = store.journal.sources.get(store.source_name, {}).get("label_column")
        if options.answers or options.label_column in (None, asked, store.table.heading("label")):
            return with_answers(store, list_source(store, notes), notes)
        notes.append(Caution(f"The answers in {own} are for another column of labels, and are not used."))
    skip = is_answer_table if str(options.answers) == NO_COLUMN else nested.__contains__
    entries = _as_given(path, options, notes, skip, with_labels)
    return with_nested_answers(nested, entries, options, notes)


def _as_given(
    path: Path, options: ReadOptions, notes: Notes, skip: Skip, with_labels: bool = True
) -> Entries:
    if path.is_dir():
        entries = read_folders(path, options.layout, Roles(options.treat), notes)
        return entries if options.layout else with_tables_inside(path, entries, options, notes, skip)
    if path.name.lower().endswith(_NOT_TABLES):
        raise LabelwarpError(
            f"{path} is neither a folder nor a table that we read. Give a folder of class folders "
            "(unpack an archive first), or a CSV of paths and labels."
        )
    return read_label_file(path, options, notes, with_labels=with_labels)


def _note_spellings(entries: Entries, notes: Notes) -> None:
    spellings = defaultdict(list)
    for label in sorted({entry.label for entry in entries if entry.label}):
        spellings[spelling(label)].append(label)
    if similar := [" and ".join(map(repr, names)) for names in spellings.values() if len(names) > 1]:
        notes.append(
            Caution(f"These are separate classes; spell them alike if they are one: {listed(similar)}.")
        )


def _note_gaps(entries: Sequence[Entry[Source]], options: ReadOptions, notes: Notes) -> None:
    labels, roles = {entry.label for entry in entries if entry.label}, Roles(options.treat)
    if gaps := sorted(label for label in labels if label.lower() in _GAPS and not roles.given(label)):
        remedy = f"If it marks unlabelled images, give --treat {gaps[0]}=unlabelled."
        notes.append(Caution(f"{listed(map(repr, gaps))} is read as a class. {remedy}"))
