"""Which image has which label: from folders, from a table, or from a program's lists."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError, counted, listed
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
from labelwarp.readers.find import EXTENSIONS, images_by_folder
from labelwarp.readers.folders import read_folders
from labelwarp.readers.in_memory import frame_rows, is_frame, read_sequences
from labelwarp.readers.label_formats import SUFFIXES
from labelwarp.readers.label_table import read_label_file, read_label_table
from labelwarp.readers.lookalikes import only_photos, with_versions_grouped
from labelwarp.readers.marks import NONE_OF_THESE, is_no_class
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
    found = _list_path(Path(path), options, notes)
    entries = [entry for entry in found if not is_no_class(entry.label)]
    if outside := len(found) - len(entries):
        notes.append(f"Left out: {counted(outside, 'image')} labelled {NONE_OF_THESE}.")
    _note_gaps(entries, options, notes)
    _note_spellings(entries, notes)
    log_notes(notes)
    return Listing([e.image for e in entries], [e.label for e in entries], [e.part for e in entries])


def list_images(
    images: Images, labels: Iterable[Any] | None, options: ReadOptions, notes: Notes
) -> list[Entry[Source]]:
    is_path = isinstance(images, str | os.PathLike)
    if labels is not None and (is_path or is_frame(images)):
        raise LabelwarpError("Labels go with a list of images. A table's labels are in its label_column.")
    entries: Sequence[Entry[Source]]
    if is_path:
        entries = _list_path(Path(images), options, notes)
    elif is_frame(images):
        entries = read_label_table("The DataFrame", "a table", frame_rows(images), Path(), options, notes)
    else:
        entries = read_sequences(images, labels, options.multi_label)
    limits.require_few_images(len(entries))
    _note_gaps(entries, options, notes)
    return with_versions_grouped(entries, notes)


def with_pool(
    entries: Sequence[Entry[Source]], unlabelled: Images, options: ReadOptions, notes: Notes
) -> list[Entry[Source]]:
    """The entries, and then each image that was given apart as `unlabelled` and is not among them."""
    real_folder = cache(os.path.realpath)

    def identity(image: Source) -> object:
        if not isinstance(image, Path):
            return id(image)
        if os.path.islink(image):  # noqa: PTH114 (pathlib raises on a name that is too long)
            return os.path.realpath(image)
        return f"{real_folder(image.parent)}{os.sep}{image.name}"

    known = {identity(entry.image) for entry in entries}
    pool = {identity(entry.image): entry for entry in _list_pool(unlabelled, options, notes)}
    if repeated := len(known & pool.keys()):
        notes.append(
            f"{counted(repeated, 'image')} of the unlabelled ones came with the labels too, and count once."
        )
    new = (Entry(entry.image, group=entry.group) for key, entry in pool.items() if key not in known)
    return [*entries, *new]


def _list_pool(unlabelled: Images, options: ReadOptions, notes: Notes) -> Iterator[Entry[Source]]:
    # The labelled table's columns and folder need not be this table's.
    options = replace(options, path_column=None, group_column=None)
    options = replace(options, label_column=NO_COLUMN, split_column=NO_COLUMN, answers=NO_COLUMN)
    given = [unlabelled] if isinstance(unlabelled, str | os.PathLike) else unlabelled
    for entry in list_images(given, None, options, notes):
        path = entry.image
        if isinstance(path, Path) and path.is_dir():
            found = only_photos(images_by_folder(path, notes), Roles(options.treat), notes)
            yield from (Entry(file) for files in found.values() for file in files)
        elif isinstance(path, Path) and path.suffix.lower() in SUFFIXES:
            yield from list_images(path, None, options, notes)
        else:
            yield entry


def list_source(store: LabelStore, notes: Notes) -> Entries:
    """The photos and labels that lie under a store's answers. Copies of its table are passed over."""
    if store.is_own_source:
        return []
    options, table = replace(store.source_options, answers=store.path), store.path.resolve()
    entries = _as_given(
        store.source, options, notes, lambda file: file.resolve() == table or is_copy_of_answers(file)
    )
    return with_nested_answers(find_answer_tables(store.source, options).nested, entries, options, notes)


def _list_path(path: Path, options: ReadOptions, notes: Notes) -> Entries:
    """The labels of a folder or a table, with the page's answers on top. Every command reads through this."""
    if not path.exists():
        raise LabelwarpError(f"{path} does not exist. Give a folder of class folders, or a CSV of labels.")
    own, nested, strays = find_answer_tables(path, options)
    for table in strays if own is None else ():
        notes.append(Caution(f"If the answers in {table} are for these photos, give --answers {table}."))
    if own is not None:
        store = LabelStore(own, path, options)
        asked = store.journal.sources.get(store.source_name, {}).get("label_column")
        if options.answers or options.label_column in (None, asked, store.table.heading("label")):
            return with_answers(store, list_source(store, notes), notes)
        notes.append(Caution(f"The answers in {own} are for another column of labels, and are not used."))
    skip = is_answer_table if str(options.answers) == NO_COLUMN else nested.__contains__
    entries = _as_given(path, options, notes, skip)
    return with_nested_answers(nested, entries, options, notes)


def _as_given(path: Path, options: ReadOptions, notes: Notes, skip: Skip) -> Entries:
    if path.is_dir():
        entries = read_folders(path, options.layout, Roles(options.treat), notes)
        return entries if options.layout else with_tables_inside(path, entries, options, notes, skip)
    if path.name.lower().endswith(_NOT_TABLES):
        raise LabelwarpError(
            f"{path} is neither a folder nor a table that we read. Give a folder of class folders "
            "(unpack an archive first), or a CSV of paths and labels."
        )
    return read_label_file(path, options, notes)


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
