"""A text for each class: from a mapping, a table, or a folder of text files."""

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError, about, listed, suggestion
from labelwarp.readers.class_tables import names_classes, rows_of
from labelwarp.readers.file import File
from labelwarp.readers.in_memory import as_text
from labelwarp.readers.notes import Caution, Notes
from labelwarp.readers.options import Location, ReadOptions
from labelwarp.readers.tables import column_named, column_title
from labelwarp.readers.words import clean, is_number, vocabulary, words
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.labels import resolve_labels

Texts = list[tuple[str, str]]
"""A name as it is written, and its text."""

_TEXTS = vocabulary("description descriptions desc text prompt caption definition gloss summary")


def read_descriptions(
    descriptions: Location | Mapping[Any, Any], classes: Classes, options: ReadOptions, notes: Notes
) -> dict[str, str]:
    if not isinstance(descriptions, str | os.PathLike):
        return _by_class(
            [(as_text(name), as_text(text)) for name, text in descriptions.items()], classes, notes
        )
    with about(path := Path(descriptions)):
        read = _from_folder if path.is_dir() else _from_table
        return _by_class(read(path, classes, options, notes), classes, notes)


def _by_class(texts: Texts, classes: Classes, notes: Notes) -> dict[str, str]:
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


def _from_table(path: Path, classes: Classes, options: ReadOptions, notes: Notes) -> Texts:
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
    start = named[0] if named else headers[-1] if headers else None
    header, body = ([""] * len(known), rows) if start is None else (rows[start], rows[start + 1 :])
    texts = [c for c in range(len(header)) if c != names and any(r[c] and not is_number(r[c]) for r in body)]
    texts = [column for column in texts if words(header[column]) & _TEXTS] or texts
    if options.description_column is not None:
        texts = [column_named(options.description_column, header, "--description-column")]
    if len(texts) != 1:
        raise LabelwarpError(
            "Cannot tell which column holds the texts. Quote texts that hold the delimiter, "
            "or give --description-column."
        )
    if spilt := next((row for row in body if any(header) and row[-1] and not header[-1]), None):
        raise LabelwarpError(f"The row of {spilt[names]!r} has more cells than the header. Quote its text.")
    file.note(f"descriptions from {column_title(header, texts[0])}. --description-column overrides that.")
    return [(row[names], row[texts[0]]) for row in body]


def _from_folder(root: Path, classes: Classes, options: ReadOptions, notes: Notes) -> Texts:
    """A file's class is in its name, as in `oak.txt` and `oak_info.txt`, or else in its folder's."""
    files = [
        file.relative_to(root)
        for file in sorted(root.rglob("[!.]*"))
        if file.suffix.lower() in (".txt", ".md")
    ]
    readings = {
        file: [(file.parent / stem).as_posix() for stem in (file.stem, file.stem.rpartition("_")[0], "")]
        for file in files
    }
    found, names = (
        resolve_labels((name for some in readings.values() for name in some), classes),
        set(classes.names),
    )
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
