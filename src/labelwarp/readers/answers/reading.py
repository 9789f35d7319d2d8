"""Finds the page's tables that belong to a folder or a table, and puts their answers on top of its labels."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from labelwarp.cells import is_utf8
from labelwarp.errors import LabelwarpError, about, counted, listed
from labelwarp.readers.answers.journal import journal_path, recorded_sources
from labelwarp.readers.answers.store import COLUMN_ROLES, LabelStore
from labelwarp.readers.file import File
from labelwarp.readers.find import folder_contents
from labelwarp.readers.label_table import PAGE_FORM, read_label_table
from labelwarp.readers.marks import ANSWER, MOVED, OLD_HEADINGS, PICKED, STATE, TYPED, ClassEdits
from labelwarp.readers.notes import Caution, LeftOut, Notes
from labelwarp.readers.options import NO_COLUMN, Location, ReadOptions
from labelwarp.readers.roles import Entries, Entry

DEFAULT_NAME = "labels.csv"
_ROLES = (*COLUMN_ROLES, PICKED, STATE)


class AnswerTables(NamedTuple):
    own: Path | None
    """The page was opened on this very folder or table."""
    nested: list[Path]
    """It was opened on something inside it, or on the folder around it."""
    strays: list[Path]
    """It is not known what it was opened on, or that is gone."""


def find_answer_tables(path: Path, options: ReadOptions) -> AnswerTables:
    """Look in a folder, in its subfolders and beside it."""
    given = Path(options.answers) if options.answers else None
    if str(given) == NO_COLUMN:
        return AnswerTables(None, [], [])
    if given and not (given.exists() or journal_path(given).exists()):
        raise LabelwarpError(f"{given} does not exist. Give the table that labelwarp label wrote.")
    if not given and is_answer_table(path):
        return AnswerTables(path, [], [])
    inside = [path, *(path / name for name in folder_contents(path)[0])] if path.is_dir() else []
    tables = {folder / DEFAULT_NAME for folder in inside}
    for folder in [*inside[:1], Path(os.path.normpath(path / os.pardir))]:
        tables |= {each.with_name(each.stem[1:]) for each in folder.glob(journal_path(Path("*")).name)}
    own: list[Path] = []
    nested: list[Path] = []
    strays: list[Path] = []
    here = path.resolve()
    for table in sorted(filter(is_answer_table, tables)):
        if given and table.resolve() == given.resolve():
            continue
        unrecorded = ["."] if table.name == DEFAULT_NAME and table.parent in inside else []
        sources = {(table.parent / source).resolve() for source in recorded_sources(table) or unrecorded}
        if here in sources:  # another table that is given starts from the usual one
            (nested if given and table.name == DEFAULT_NAME else own).append(table)
        elif path.is_dir() and any(here in source.parents or source == here.parent for source in sources):
            nested.append(table)
        elif not any(map(Path.exists, sources)):
            strays.append(table)
    if len(own) > 1 and not given:
        raise LabelwarpError(f"{listed(own)} each hold answers for {path}. Choose one with --answers FILE.")
    return AnswerTables(given or next(iter(own), None), nested, strays)


def answer_files(path: Path, given: Location | None) -> list[Path]:
    """The tables and journals outside `path` that its labels depend on. `given` is the option `answers`."""
    with suppress(LabelwarpError):  # reading the labels explains it
        own, nested, _ = find_answer_tables(path, ReadOptions(answers=given))
        tables = filter(None, [own, *nested])
        files = (file for table in tables for file in (table, journal_path(table)) if file.exists())
        return [file for file in files if not file.resolve().is_relative_to(path.resolve())]
    return []


def is_answer_table(path: Path) -> bool:
    """Whether the page has written it: it has a journal, or the page's columns."""
    with suppress(OSError):
        if path.suffix.lower() == ".csv":
            if journal_path(path).exists():
                return True
            with path.open("rb") as file:
                return ANSWER.encode() in file.read(2**16)
    return False


def is_copy_of_answers(path: Path) -> bool:
    """Whether the page wrote a table, or it has, in any format, the columns of this release or of 0.2."""
    if is_answer_table(path):
        return True
    with suppress(LabelwarpError):
        rows = File(path).rows[:100] if path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx") else ()
        return any(ANSWER in row or set(row).issuperset(OLD_HEADINGS.values()) for row in rows)
    return False


def with_answers(store: LabelStore, entries: Entries, notes: Notes) -> Entries:
    """The source's `entries` as the page shows them, and then the photos that only its table lists."""
    source = {store.key_of(entry.image): entry for entry in entries}
    store.merge(source)
    answered = _entries(store, notes)
    merged = [
        found._replace(image=entry.image, part=entry.part or found.part, group=entry.group or found.group)
        for photo, entry in source.items()
        if (found := answered.get(photo) if is_utf8(photo) else entry)
    ]
    labels = {photo: entry.label for photo, entry in source.items() if entry.label and photo in store.table}
    if changed := [photo for photo, label in labels.items() if store.table.get(photo, "label") != label]:
        notes.append(
            f"{store.path.name} changes the label of {counted(len(changed), 'photo')}: "
            f"{listed((Path(photo).name for photo in changed), 3)}. --answers none overrides that."
        )
    if store.journal.classes:
        notes.append(ClassEdits.of(store.journal.classes))
    return merged + [entry for photo, entry in answered.items() if photo not in source and store.keeps(photo)]


def with_nested_answers(
    tables: Sequence[Path], entries: Entries, options: ReadOptions, notes: Notes
) -> Entries:
    """Apply the labels that were given on the page or in its table. Its copies of others only fill gaps."""
    for table in tables:
        store = LabelStore(table, table, options.for_another_table())
        store.merge({})
        answered, merged = _entries(store, notes), []
        for entry in entries:
            found = answered.get(photo := store.key_of(entry.image))
            if found and (
                not entry.label
                or found.state not in (None, TYPED)
                or (found.label or "") != store.given(photo)
            ):
                entry = entry._replace(label=found.label, picked=found.picked, state=found.state)
            merged.append(entry)
        entries = merged
    return entries


def _entries(store: LabelStore, notes: Notes) -> dict[str, Entry[Path]]:
    """By key. A row whose photo is missing, or whose split is unknown, is left out and named."""
    table, name = store.table, store.path.name
    found = [photo for photo in table if os.path.isfile(photo)] or list(table)  # noqa: PTH113
    moved = {photo for photo in set(table).difference(found) if table.get(photo, STATE) == MOVED}
    seen = store.journal.sightings
    edited = [
        each for each in moved & seen.keys() if table.get(each, "label") not in ("", seen[each].cells.label)
    ]
    unsplit = {photo for photo in found if (cell := table.get(photo, "split")) and not table.is_split(cell)}
    for photos, cause in (
        (set(table).difference(found, moved), "no such file"),
        (edited, "the photo has moved, so edit its new row"),
        (unsplit, f"{table.heading('split')!r} is no known split"),
    ):
        if names := sorted(table.get(photo, "path") for photo in photos):
            count = counted(len(names), "row")
            notes.append(LeftOut(f"Left out, {count} of {name} ({cause}): {listed(names, 5)}."))
    notes += map(Caution, store.notices.values())
    columns: dict[str, Any] = {
        f"{role}_column": str(number) if role in table.columns else NO_COLUMN
        for number, role in enumerate(COLUMN_ROLES, 1)
    }
    options = replace(store.options, **columns)
    rows = [row for photo in found if photo not in unsplit for row in table.rows(photo, _ROLES)]
    header = [table.heading(role) or role for role in _ROLES]
    with about(store.path):
        entries = read_label_table(name, PAGE_FORM, [header, *rows], store.folder, options, notes)
    by_photo = {store.key_of(entry.image): entry for entry in entries}
    for photo, entry in by_photo.items():
        if not entry.state and photo in table and store.is_typed(photo):
            by_photo[photo] = entry._replace(state=TYPED)
    return by_photo
