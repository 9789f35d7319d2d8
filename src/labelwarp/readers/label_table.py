"""From rows with an image each to one label, split and group an image."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from labelwarp.cells import unguarded
from labelwarp.errors import LabelwarpError, about, counted, listed
from labelwarp.readers import label_sets, limits
from labelwarp.readers.file import File
from labelwarp.readers.label_columns import FLAGS, GAPS, NO, YES, Columns, LabelTable
from labelwarp.readers.label_formats import SEPARATOR, read_label_rows
from labelwarp.readers.locating import Locator, file_name
from labelwarp.readers.marks import NONE_OF_THESE, PICKED, STATE, is_no_class, marks_in
from labelwarp.readers.notes import LeftOut, NoLabelColumn, Notes
from labelwarp.readers.options import ReadOptions
from labelwarp.readers.roles import IGNORE, PARTS, UNLABELLED, Entries, Entry, Roles, part_in
from labelwarp.readers.tables import Rows, Table
from labelwarp.readers.words import clean, words

PAGE_FORM = "the page's answers"
_WHOLE = re.compile(r"(-?\d+)(\.0+)?")


def read_label_file(path: Path, options: ReadOptions, notes: Notes) -> Entries:
    with about(path):
        form, rows = read_label_rows(File(path, options.encoding, notes))
        return read_label_table(path.name, form, rows, path.parent, options, notes)


def read_label_table(
    name: str, form: str, rows: Rows, base: Path, options: ReadOptions, notes: Notes
) -> Entries:
    locator = Locator(Path(options.image_folder or base), fixed=options.image_folder is not None)
    table, roles = LabelTable(rows, options, locator), Roles(options.treat)
    columns = table.columns()
    first_note = len(notes)
    limits.require_few_images(len({row[columns.path] for row in table.body}))
    if not columns.labels and not options.label_column:
        notes.append(
            NoLabelColumn(f"{name} has no column of labels, or an empty one. --label-column names it.")
        )
    is_wide = options.multi_label and len(columns.labels) > 1
    named = [
        entry
        for number, row in enumerate(table.body)
        for entry in _entries(number, row, table.header, columns, roles, is_wide)
    ]
    plural = any(words(table.header[column]) & {"labels", "tags", "classes"} for column in columns.labels)
    if is_wide:
        if not any(row[column].lower() in NO - {""} for row in table.body for column in columns.labels):
            raise LabelwarpError(
                "Its columns of labels have no 0, and an empty cell means that it is not known. Write 0 "
                "where a photo lacks a label."
            )
        notes.append(
            label_sets.LabelColumns.of([unguarded(clean(table.header[each])) for each in columns.labels])
        )
    elif options.multi_label:
        said = {(table.body[entry.image][columns.path], entry.label) for entry in named if entry.label}
        cells, separator = {str(label) for _, label in said}, None
        if form != PAGE_FORM and not table.is_nested(columns.labels):
            separator = label_sets.loose_separator(cells, plural, len(dict(said)) < len(said), notes)
        named = _with_plain_labels(named, roles, partial(_listed, separator=separator, roles=roles), notes)
    else:
        named = _with_plain_labels(named, roles, partial(_pieces, plural=plural), notes)
    rows = [table.body[entry.image] for entry in named]
    paths = (file_name(unguarded(row[columns.path])) for row in rows)
    names = [Entry(path, *entry[1:]) for path, entry in zip(paths, named, strict=True)]
    files = locator.locate(names, rows, name, notes)
    described = _described(table, columns, locator.folder_column)
    notes.insert(first_note, f"{name}: read as {form}. {described}")
    found = [Entry(file, *entry[1:]) for file, entry in zip(files, named, strict=True)]
    return one_entry_each(found, options.multi_label, notes)


def one_entry_each(entries: Entries, multi_label: bool, notes: Notes) -> Entries:
    """Rows of one image are merged. An image whose rows disagree has no single class, and is left out."""
    by_image: dict[str, Entries] = defaultdict(list)
    for entry in entries:
        by_image[os.path.normpath(entry.image)].append(entry)
    kept, several = [], []
    for first, *others in by_image.values():
        if multi_label and (labels := [entry.label for entry in (first, *others) if entry.label]):
            first, *others = (entry._replace(label=label_sets.union(labels)) for entry in (first, *others))
        said = [set(values) - {None} for values in zip(first, *others, strict=True)][1:] if others else []
        if disputed := [values for values in said if len(values) > 1]:
            several.append(f"{first.image.name} ({' and '.join(sorted(disputed[0]))})")
        else:
            kept.append(
                Entry(first.image, *(min(values, default=None) for values in said)) if others else first
            )
    found = f"{counted(len(several), 'image')} with several labels, splits or groups: {listed(several, 5)}"
    remedy = "Give each one split and group." if multi_label else "For several labels, give --multi-label."
    if len(several) > sum(entry.label is not None for entry in kept):
        raise LabelwarpError(f"There are {found}. {remedy}")
    if several:
        notes.append(LeftOut(f"Left out, {found}. {remedy}"))
    return kept


def _described(table: Table, columns: Columns, folder: int | None) -> str:
    roles: dict[str, Collection[int | None]] = {
        "images": [columns.path],
        "their folders": [folder],
        "labels": columns.labels,
        "splits": [columns.split],
        "groups": [columns.group],
    }
    used = {role: [column for column in found if column is not None] for role, found in roles.items()}
    parts = [f"{role} from {table.titles(*found)}" for role, found in used.items() if found]
    taken = set().union(*used.values())
    unused = [repr(name) for column, name in enumerate(table.header) if name and column not in taken]
    is_ours = PICKED in table.header and STATE in table.header  # whose other columns are the loop's own
    rest = f" Not used: {listed(unused)}." if unused and not is_ours else ""
    return f"It gives {'; '.join(parts)}.{rest} --label-column and its like override that."


def _entries(
    number: int, row: list[str], header: list[str], columns: Columns, roles: Roles, is_wide: bool
) -> list[Entry[int]]:
    """One for each of the row's labels, with the row's `number` for its image."""
    if not file_name(row[columns.path]):
        raise LabelwarpError(f"The row {row!r:.200} names no image in column {columns.path + 1}. Delete it.")
    if any(header) and row[-1] and not header[-1] and len(row) - 1 not in (*columns.labels, columns.path):
        raise LabelwarpError(
            f"The row {row!r:.200} has more cells than the header. Quote cells that hold the delimiter."
        )
    if len(columns.labels) > 1:
        labels = [header[column] for column in columns.labels if row[column].lower() in YES]
        if is_wide:
            gaps = [header[column] for column in columns.labels if row[column].lower() in GAPS | {""}]
            named = ([unguarded(clean(name)) for name in names] for names in (labels, gaps))
            labels = [label_sets.joined(*named)] * (len(gaps) < len(columns.labels))
    else:
        labels = [label for column in columns.labels for label in row[column].split(SEPARATOR)]
    part = None if columns.split is None else part_of(row[columns.split], header[columns.split], roles)
    if part == IGNORE:
        return []
    if part == UNLABELLED:
        part, labels = None, []
    group = None if columns.group is None else unguarded(row[columns.group]) or None
    marks = marks_in(row, header)
    return [Entry(number, unguarded(clean(label)) or None, part, group, *marks) for label in labels or [""]]


def part_of(cell: str, heading: str, roles: Roles) -> str | None:
    """The split that a cell of the column `heading` names, or its other role."""
    role = roles.of(cell) or part_in(cell)[0]
    if not cell or role in (*PARTS, UNLABELLED, IGNORE):
        return role
    if (flag := words(heading) & FLAGS.keys()) and cell.lower() in YES | NO:
        return FLAGS[min(flag)][cell.lower() in NO]
    raise LabelwarpError(
        f"{cell!r} is no known split. Say which as in --treat {cell}=test, or give --split-column none."
    )


def _with_plain_labels(
    entries: list[Entry[int]], roles: Roles, pieces: Callable[[str, set[str]], list[str | None]], notes: Notes
) -> list[Entry[int]]:
    """`a;b` becomes two entries, `1.0` is `1`, and `unlabelled` is no label."""
    cells = {entry.label for entry in entries if entry.label}
    numbers = {cell: match[1] for cell in cells if (match := _WHOLE.fullmatch(cell))}
    # pandas writes whole numbers as floats in a column that has gaps.
    if floats := sorted(
        c for c, n in numbers.items() if c != n and (n in cells or len(numbers) == len(cells))
    ):
        notes.append(f"Labels such as {floats[0]} are read as whole numbers, such as {numbers[floats[0]]}.")
    labels: dict[str | None, Collection[str | None]] = {cell: pieces(cell, cells) for cell in cells}
    labels |= {None: [None]} | {cell: [numbers[cell]] for cell in floats}
    labels |= {cell: [] for cell in cells if roles.given(cell) == IGNORE}
    if unlabelled := sorted(cell for cell in cells if roles.of(cell) == UNLABELLED):
        notes.append(
            f"{listed(map(repr, unlabelled))} is no label. --treat {unlabelled[0]}=class overrides that."
        )
        labels |= {cell: [None] for cell in unlabelled}
    labels |= {cell: [cell] for cell in cells if roles.given(cell) == "class"}
    return [entry._replace(label=label) for entry in entries for label in labels[entry.label]]


def _listed(cell: str, cells: set[str], separator: str | None, roles: Roles) -> list[str | None]:
    """The labels in a cell, where an image may have several. An empty list says that it has none."""
    if is_no_class(cell) or cell == "[]":
        return [NONE_OF_THESE]
    if label_sets.is_bracketed(cell):
        quoted = [match[2] for match in re.finditer(r"""(['"])(.*?)\1""", cell)]
        pieces = quoted or re.split("[, ]+", cell[1:-1])
    else:
        pieces = re.split(separator or "[;|]", cell)
    names = (match[1] if (match := _WHOLE.fullmatch(piece)) else piece for piece in map(str.strip, pieces))
    return [name for name in names if name and roles.of(name) != UNLABELLED] or [None]


def _pieces(cell: str, cells: set[str], plural: bool) -> list[str | None]:
    """A cell lists labels if its pieces are labels elsewhere: `tench, Tinca tinca` is one."""
    if cell.endswith("]") and re.match(r"\[(['\"\d]|\]$)", cell):  # a list, from Python
        return [piece.strip(" '\"") or None for piece in cell[1:-1].split(",")]
    for separator, enough in (("[;|]", any), (",", all), *([(" ", all)] if plural else [])):
        pieces = [piece.strip() for piece in re.split(separator, cell) if piece.strip()]
        if len(pieces) > 1 and ((plural and enough is any) or enough(piece in cells for piece in pieces)):
            return list(pieces)
    return [cell]
