"""Label tables that lie in a folder of images, as Hugging Face, Roboflow and Kaggle put them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.find import folder_contents
from labelwarp.readers.label_formats import SUFFIXES, NoLabelsError
from labelwarp.readers.label_table import one_entry_each, read_label_file
from labelwarp.readers.notes import Caution, Notes
from labelwarp.readers.options import ReadOptions
from labelwarp.readers.roles import UNLABELLED, Entries, Roles, holds_tables, part_in
from labelwarp.readers.words import vocabulary, words
from labelwarp.taxonomy.labels import by_last_name

Skip = Callable[[Path], bool]
"""Whether to pass a table over."""

_NOT_LABELS = vocabulary("submission submissions prediction predictions readme license licence")
_LIKE_LABELS = re.compile("label|metadata|annot", re.IGNORECASE)
_MOST_TABLES = 10  # more are likely to be a file for each image
_AGREEMENT = 0.8


def with_tables_inside(
    root: Path, entries: Entries, options: ReadOptions, notes: Notes, skip: Skip
) -> Entries:
    """Where a split has no class folders, a table beside its images or above them may label them."""
    if len({entry.label for entry in entries} - {None}) == 1 and all(entry.label for entry in entries):
        # One folder for all, such as `train` or `images/default`, is no class if a table says more.
        bare_entries = [entry._replace(label=None) for entry in entries]
        from_tables = with_tables_inside(root, bare_entries, options, notes, skip)
        return from_tables if any(entry.label for entry in from_tables) else entries
    with_classes = {entry.part for entry in entries if entry.label}
    bare = {entry.image: entry for entry in entries if entry.part not in with_classes}
    if not bare:
        _compare_with_folders(root, entries, options, notes, skip)
        return entries
    labels = {entry.label for entry in entries if entry.label}
    found: dict[Path, Entries] = {}
    above = {folder for image in {image.parent: image for image in bare}.values() for folder in image.parents}
    for table in _tables_near(root, above, Roles(options.treat), skip):
        read: Notes = []
        try:
            start = table.parent if table.parent in above else table.parent.parent
            rows = read_label_file(table, replace(options, image_folder=start), read)
        except NoLabelsError:
            continue
        except LabelwarpError as error:
            if not labels and (_LIKE_LABELS.search(table.name) or table.suffix.lower() != ".txt"):
                raise LabelwarpError(
                    f"{error}\nTo pass the tables in {root} over, give --layout class."
                ) from None
            notes.append(Caution(f"Passed over {error}"))
            continue
        rows = [row for row in rows if row.image in bare or not os.path.lexists(row.image)]
        own = {row.label for row in rows if row.label and row.image in bare}
        if own and labels and by_last_name(own).keys().isdisjoint(by_last_name(labels)):
            notes.append(
                Caution(f"Passed over {table}: its labels, such as {min(own)}, are no other image's.")
            )
        elif own and not _is_numbered_list(rows, len(bare)):
            notes += read
            labels |= own
            found[table] = rows
    if not found:
        return entries
    _refuse_rivals(root, found)
    named = (
        # The folder's split comes before the table's, and that before the one in the table's name.
        row._replace(part=(row.image in bare and bare[row.image].part) or row.part or part_in(table.stem)[0])
        for table, rows in found.items()
        for row in rows
    )
    return one_entry_each([*entries, *named], options.multi_label, notes)


def _tables_near(root: Path, above: set[Path], roles: Roles, skip: Skip) -> list[Path]:
    """Those in the folders `above` the images, or in a folder for tables there. Training tables first."""
    folders = [each for each in above if each.is_relative_to(root) and roles.of(each.name) != UNLABELLED]
    beside = [
        folder / name for folder in folders for name in folder_contents(folder)[0] if holds_tables(name)
    ]
    folders += [folder for folder in beside if folder not in above]
    tables = [table for folder in folders for table in _tables_in(folder, skip)]
    return sorted(tables, key=lambda table: ("train" not in str(table.relative_to(root)).lower(), table))


def _tables_in(folder: Path, skip: Skip) -> Iterator[Path]:
    names = folder_contents(folder)[1]
    for suffix in SUFFIXES:
        if len(files := [folder / name for name in names if name.lower().endswith(suffix)]) <= _MOST_TABLES:
            yield from (f for f in files if not words(f.stem) & _NOT_LABELS and not skip(f))


def _is_numbered_list(rows: Entries, image_count: int) -> bool:
    """`0,cat` and `1,dog` number the classes, though there are files 0.jpg and 1.jpg."""
    one_each = len({row.label for row in rows}) == len(rows) < image_count
    return one_each and all(row.image.stem.isdecimal() and int(row.image.stem[:9]) < 1000 for row in rows)


def _refuse_rivals(root: Path, found: dict[Path, Entries]) -> None:
    first: dict[Path, Path] = {}
    for table, rows in found.items():
        for row in rows:
            if (rival := first.setdefault(row.image, table)) != table:
                raise LabelwarpError(
                    f"{rival} and {table} label the same images. Give one of them in place of {root}."
                )


def _compare_with_folders(
    root: Path, entries: Entries, options: ReadOptions, notes: Notes, skip: Skip
) -> None:
    """Folders that a table of labels cuts across are days or batches, not classes."""
    folders = [root, *(root / name for name in folder_contents(root)[0] if part_in(name)[0])]
    tables = (table for folder in folders for table in _tables_in(folder, skip))
    for table in (table for table in tables if _LIKE_LABELS.search(table.name)):
        try:
            rows = read_label_file(table, replace(options, image_folder=table.parent), [])
        except LabelwarpError:
            continue
        folder_of = {entry.image: entry.label for entry in entries}
        said: dict[str, Counter[str]] = defaultdict(Counter)
        for row in rows:
            if row.label and (name := folder_of.get(row.image)):
                said[name][row.label] += 1
        agreeing = sum(max(counts.values()) for counts in said.values())
        if agreeing < _AGREEMENT * sum(counts.total() for counts in said.values()):
            raise LabelwarpError(
                f"{table} and the folders ({listed(said, 3)}) give different labels. "
                f"Give the table in place of {root}, or --layout class to use the folders."
            )
        if said:
            notes.append(
                Caution(f"The labels are the folders' names. To use {table}, give it in place of {root}.")
            )
