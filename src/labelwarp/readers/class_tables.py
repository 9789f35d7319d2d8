"""Files that say something of each class: a plain list of classes, and what other such tables share."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError, about, listed
from labelwarp.readers.file import File
from labelwarp.readers.in_memory import as_text
from labelwarp.readers.notes import Notes
from labelwarp.readers.options import Location
from labelwarp.readers.tables import Rows, records_as_rows, sniff_delimiter, tidy
from labelwarp.readers.words import clean, is_number, vocabulary, words

_NAMES = vocabulary("class classes classname name names label labels category species product item")


def rows_of(file: File) -> Rows:
    """A table, or the rows that a mapping, a list or records make."""
    if not file.is_document:
        return file.rows
    document = file.document
    if (
        isinstance(document, dict)
        and len(document) == 1
        and all(isinstance(value, dict | list) for value in document.values())
    ):
        [document] = document.values()
    rows: Iterable[Any] = document.items() if isinstance(document, dict) else document
    if isinstance(document, list) and all(isinstance(item, dict) for item in document):
        rows = records_as_rows(document)
    elif not isinstance(document, dict):
        rows = [
            item if isinstance(item, list) else [item]
            for item in (document if isinstance(document, list) else [])
        ]
    return tidy([as_text(cell) if isinstance(cell, str | bool) else "" for cell in row] for row in rows)


def names_classes(heading: str) -> bool:
    return bool(words(heading)) and words(heading) <= _NAMES and not any(map(str.isdigit, heading))


def read_class_names(classes: Location | Iterable[Any], encoding: str | None, notes: Notes) -> list[str]:
    """A sequence; or a file with a name a line, or with one column of names."""
    if isinstance(classes, str | os.PathLike):
        with about(classes):
            names = _names_in(File(Path(classes), encoding, notes))
    else:
        names = [as_text(name) for name in classes]
    if not (names := list(dict.fromkeys(filter(None, map(clean, names))))):
        raise LabelwarpError("The list of classes is empty. Give a name a line.")
    return names


def _names_in(file: File) -> list[str]:
    is_lines = file.suffix not in (".csv", ".tsv") and not file.is_workbook and not file.is_document
    if is_lines and sniff_delimiter(file.text) != "\t":
        return [line for _, line in file.lines]  # `tench, Tinca tinca` is one name
    rows = rows_of(file)
    start = next((number for number, row in enumerate(rows[:20]) if any(map(names_classes, row))), None)
    if start is not None and (start == 0 or sum(map(bool, rows[start])) > 1 or len(rows[0]) > 1):
        file.note(f"the row {listed(filter(None, rows[start]))} is taken as a header.")
        header, rows = rows[start], rows[start + 1 :]
        rows = [[cell for cell, name in zip(row, header, strict=True) if names_classes(name)] for row in rows]
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    texts = [column for column in columns if not all(map(is_number, filter(None, column)))] or columns
    if len(rows) == 1 and start is None:
        return rows[0]
    if len(texts) > 1:
        raise LabelwarpError(
            "Cannot tell which column holds the classes. Keep one, or head only that one `class`."
        )
    return list(texts[0]) if texts else []
