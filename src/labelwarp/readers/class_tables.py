"""Files that say something of each class: a list of the classes, and a text for each."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError, about, listed, suggestion
from labelwarp.readers.documents import as_list
from labelwarp.readers.file import File
from labelwarp.readers.in_memory import as_text
from labelwarp.readers.notes import Caution, Notes
from labelwarp.readers.options import Location, ReadOptions
from labelwarp.readers.tables import Rows, Table, records_as_rows, sniff_delimiter, tidy
from labelwarp.readers.words import clean, is_number, vocabulary, words
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.labels import resolve_labels

Texts = list[tuple[str, str]]
"""A name as it is written, and its text."""

_NAMES = vocabulary("class classes classname name names label labels category species product item")
_TEXTS = vocabulary("description descriptions desc text prompt caption definition gloss summary")


def rows_of(file: File) -> Rows:
    """A table, or the rows that a mapping, a list or records make."""
    if not file.is_document:
        return file.rows
    document, inside = file.document, list(file.mapping.values())
    if len(inside) == 1 and isinstance(inside[0], dict | list):  # under one key
        document = inside[0]
    rows: Iterable[Any]
    if not isinstance(document, list):
        rows = document.items() if isinstance(document, dict) else ()
    elif all(isinstance(item, dict) for item in document):
        rows = records_as_rows(document)
    else:
        rows = map(as_list, document)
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


def read_descriptions(
    descriptions: Location | Mapping[Any, Any], classes: Classes, options: ReadOptions, notes: Notes
) -> dict[str, str]:
    """From a mapping, a table, or a folder of text files."""
    if not isinstance(descriptions, str | os.PathLike):
        texts = [(as_text(name), as_text(text)) for name, text in descriptions.items()]
        return _texts_by_class(texts, classes, notes)
    with about(path := Path(descriptions)):
        read = _texts_in_folder if path.is_dir() else _texts_in_table
        return _texts_by_class(read(path, classes, options, notes), classes, notes)


def _texts_by_class(texts: Texts, classes: Classes, notes: Notes) -> dict[str, str]:
    texts = [(clean(name), clean(text)) for name, text in texts if clean(text)]
    found, names = resolve_labels((name for name, _ in texts), classes), set(classes.names)
    described: dict[str, str] = {}
    for name, text in texts:
        if (label := found[name]) in names and described.setdefault(str(label), text) != text:
            raise LabelwarpError(f"There are two descriptions of {label!r}. Keep one.")
    if not described:
        hint = suggestion(texts[0][0], classes.names) if texts else ""
        raise LabelwarpError(
            f"No description names a class, such as {classes.names[0]!r}.{hint} Spell them alike."
        )
    if others := [name for name, _ in texts if found[name] not in names]:
        notes.append(
            Caution(f"These descriptions are of no class, and are left out: {listed(map(repr, others), 5)}.")
        )
    if without := [name for name in classes.names if name not in described]:
        notes.append(f"Classes without a description ({len(without):,}): {listed(without, 5)}.")
    return described


def _texts_in_table(path: Path, classes: Classes, options: ReadOptions, notes: Notes) -> Texts:
    rows = rows_of(file := File(path, options.encoding, notes))
    found = resolve_labels((clean(cell) for row in rows for cell in row if cell), classes)
    known = [{found.get(clean(cell)) for cell in column} - {None} for column in zip(*rows, strict=True)]
    if len(known) < 2 or not any(known):
        raise LabelwarpError(
            f"It must have a column of classes, such as {classes.names[0]!r}, and one of texts."
        )
    names = max(range(len(known)), key=lambda column: len(known[column]))
    first = next(number for number, row in enumerate(rows) if found.get(clean(row[names])))
    headers = [number for number in range(first) if sum(map(bool, rows[number])) > 1]
    named = [
        n for n in headers if names_classes(rows[n][names]) or any(words(c) <= _TEXTS for c in rows[n] if c)
    ]
    table = Table(rows, named[0] if named else headers[-1] if headers else None)
    header, body = table.header, table.body
    texts = [column for column in table.filled if column != names and table.has_text(column)]
    texts = [column for column in texts if words(header[column]) & _TEXTS] or texts
    if options.description_column is not None:
        texts = [table.column(options.description_column, "--description-column")]
    if len(texts) != 1:
        raise LabelwarpError(
            "Cannot tell which column holds the texts. Quote texts that hold the delimiter, "
            "or give --description-column."
        )
    if spilt := next((row for row in body if any(header) and row[-1] and not header[-1]), None):
        raise LabelwarpError(f"The row of {spilt[names]!r} has more cells than the header. Quote its text.")
    file.note(f"descriptions from {table.titles(texts[0])}. --description-column overrides that.")
    return [(row[names], row[texts[0]]) for row in body]


def _texts_in_folder(root: Path, classes: Classes, options: ReadOptions, notes: Notes) -> Texts:
    """A file's class is in its name, as in `oak.txt` and `oak_info.txt`, or else in its folder's."""
    paths = (path.relative_to(root) for path in sorted(root.rglob("[!.]*")))
    files = [path for path in paths if path.suffix.lower() in (".txt", ".md")]
    readings = {
        file: [(file.parent / stem).as_posix() for stem in (file.stem, file.stem.rpartition("_")[0], "")]
        for file in files
    }
    found = resolve_labels((name for some in readings.values() for name in some), classes)
    names = set(classes.names)
    by_name = defaultdict(list)
    for file, some in readings.items():
        by_name[next((str(found[name]) for name in some if found[name] in names), some[0])].append(file)
    wanted = options.description_column
    chosen: dict[str, Path] = {}
    for name, own in by_name.items():
        if wanted is not None or len(own) > 1:
            word = (wanted or "description").lower()
            fitting = [file for file in own if word in file.stem.lower()]
            fitting = [file for file in fitting if file.stem.lower().endswith(word)] or fitting
            if len(fitting) > 1 or not (fitting or wanted):
                raise LabelwarpError(
                    f"{name!r} has several texts: {listed(file.name for file in fitting or own)}. "
                    "Give --description-column a part of the name of the one to use."
                )
            own = fitting
        chosen |= {name: own[0]} if own else {}
    used = listed((file.name for file in chosen.values()), 2)
    notes.append(f"Descriptions in {root}: {used}. --description-column chooses other files.")
    return [(name, File(root / file, options.encoding, notes).text) for name, file in chosen.items()]
