"""Tables of how often each class occurs: shares, percentages or counts."""

import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from labelwarp.errors import LabelwarpError, about, counted, listed, suggestion
from labelwarp.readers.class_tables import names_classes, rows_of
from labelwarp.readers.file import File
from labelwarp.readers.in_memory import as_text
from labelwarp.readers.notes import Caution, Notes, log_notes
from labelwarp.readers.options import INFERRED, Location, ReadOptions
from labelwarp.readers.tables import Rows, Table
from labelwarp.readers.words import clean, is_number, vocabulary, words
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.frequencies import Frequencies, as_number, partition
from labelwarp.taxonomy.labels import resolve_labels

_COUNTS = vocabulary("count counts n sales sold units quantity qty images observations occurrences total")
_AMOUNTS = _COUNTS | vocabulary(
    "share shares frequency frequencies freq fraction proportion percent percentage cent pct probability"
)
_NO_AMOUNTS = vocabulary("id code sku index unnamed rank year date price")
_TOTAL = re.compile(r"((grand|sub) ?)?(total\w*|sum\w*|all|overall|gesamt\w*)?:?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' ])\d{3}(\1\d{3})*")
_UNSEEN = 0.5  # a class that was counted no times is rare, not impossible


def read_frequencies(path: Location) -> dict[str, float | str]:
    """Read each name's number as text, with a `%` if the heading says per cent. The notes are logged."""
    file = File(Path(path))
    given = _read_table(file, INFERRED)
    log_notes(file.notes)
    return dict(given)


def class_frequencies(
    frequencies: Location | Mapping[Any, Any],
    classes: Classes,
    options: ReadOptions,
    notes: Notes,
    labels: Sequence[str | None] = (),
) -> Frequencies:
    """Read the frequencies of `classes`, with a floor under those that the training `labels` contradict."""
    read = _label_rates if options.multi_label else _of_classes
    if isinstance(frequencies, str | os.PathLike):
        with about(frequencies):
            given = _read_table(File(Path(frequencies), options.encoding, notes), options)
            stated = read(given, classes, options.frequency_unit, notes)
    else:
        given = {clean(as_text(name)): as_text(value) for name, value in frequencies.items()}
        stated = read(given, classes, options.frequency_unit, notes)
    if options.multi_label:
        return stated
    shots = np.zeros(len(classes), np.int64)
    for label, count in Counter(filter(None, labels)).items():
        if len(members := classes.members(label)) == 1:
            shots[members] += count
    floored = stated.floored(shots, len(labels))
    if changes := [
        f"{classes.names[number]} ({counted(shots[number], 'label')}) to {100 * floored.shares[cell]:.2g}%"
        for number, cell in enumerate(floored.cell_of_class)
        if cell in floored.raised and shots[number]
    ]:
        notes.append(
            Caution(
                "These frequencies are far too small for the labels, and would rule their classes out, so "
                f"they are raised: {listed(changes, 5)}."
            )
        )
    return floored


def _of_classes(given: dict[str, str], classes: Classes, unit: str | None, notes: Notes) -> Frequencies:
    found = resolve_labels(given, classes)
    members = {name: classes.members(label) for name, label in found.items() if label}
    covered = {member for some in members.values() for member in some}
    missing = [name for number, name in enumerate(classes.names) if number not in covered]
    numbers = {name: as_number(value) for name, value in given.items()}
    if unclear := [
        value for name, value in given.items() if numbers[name] is None and _GROUPED.fullmatch(value)
    ]:
        raise LabelwarpError(
            f"Is the comma in {unclear[0]} for thousands? If so, give --frequency-unit counts."
        )
    amounts = [number for name, number in numbers.items() if number is not None and name in members]
    has_percent_sign = any(value.endswith("%") for value in given.values())
    if unit is None and max(amounts, default=0) > 1 and not has_percent_sign:
        whole = all(amount.is_integer() for amount in amounts)
        unit = "counts" if whole else "percentages" if math.isclose(sum(amounts), 100, abs_tol=2) else None
    values: dict[str, float | str] = dict(given)
    if unit == "counts" and missing and len(members) == len(given):
        raise LabelwarpError(
            f"There is no count for {listed(missing)}. Add each, with 0 if it was never seen; or, "
            "if the numbers are not counts, give --frequency-unit percentages."
        )
    if unit == "counts" and not missing:
        if others := [name for name in given if name not in members]:
            notes.append(
                Caution(f"These counts are of no class, and are left out: {listed(map(repr, others), 5)}.")
            )
        values = {name: value for name, value in given.items() if name in members}
        zeros = [name for name in values if numbers[name] == 0]
        if zeros and any(amounts) and sum(map(len, members.values())) == len(classes):
            notes.append(
                f"A count of 0 is taken as {_UNSEEN}, so that it can still be predicted: {listed(zeros, 5)}."
            )
            values |= dict.fromkeys(zeros, _UNSEEN)
    node_of = dict(zip(classes.names, classes.nodes, strict=True))
    nodes = {name: node_of.get(found[name] or name, found[name] or name) for name in values}
    uses = Counter(nodes.values())
    if twice := [name for name in values if uses[nodes[name]] > 1]:
        raise LabelwarpError(f"{listed(map(repr, twice))} are frequencies of one class. Keep one row.")
    cells = partition(
        {nodes[name]: value for name, value in values.items()}, classes.nodes, classes.taxonomy, unit
    )
    rest = f" What is left is shared by {listed(missing, 5)}." if missing else ""
    notes.append(f"The frequencies are read as {unit or 'shares'}. --frequency-unit overrides that.{rest}")
    return cells


def _read_table(file: File, options: ReadOptions) -> dict[str, str]:
    with about(file.path):
        table = _find_table(rows_of(file))
        names, amounts = _columns(table, options.frequency_column)
    file.note(
        f"classes from {table.titles(names)}, numbers from {table.titles(amounts)}. "
        "--frequency-column overrides that."
    )
    heading = table.header[amounts].lower().replace(" ", "")
    are_counts = options.frequency_unit == "counts" or bool(words(table.header[amounts]) & _COUNTS)
    percent = options.frequency_unit is None and ("%" in heading or "percent" in heading or "pct" in heading)
    body = [row for row in table.body if row[names] or is_number(row[amounts])]  # not a row of units
    values = _without_thousands([clean(row[amounts]) for row in body], are_counts and not percent)
    given: dict[str, str] = {}
    for name, value in zip((clean(row[names]) for row in body), values, strict=True):
        if name in given:
            raise LabelwarpError(f"{file.path} lists {name!r} twice. Keep one row.")
        given[name] = f"{value}%" if percent and not value.endswith("%") else value
    total = sum(as_number(value) or 0 for value in given.values()) / 2
    for name in (name for name in list(given) if _TOTAL.fullmatch(name) and len(given) > 2):
        if not given[name] or math.isclose(as_number(given[name]) or 0, total, rel_tol=0.01):
            file.note(f"the row {name!r} is the total of the others, and is left out.")
            del given[name]
    return given


def _without_thousands(values: list[str], are_counts: bool) -> list[str]:
    """Remove thousands separators. 1,200 and 1.200 have them only where fractions are ruled out."""
    groups = [match for value in values if (match := _GROUPED.fullmatch(value))]
    marks = {match[1] for match in groups if are_counts or match[2] or match[1] in "' "}
    fractions = [value for value in values if not _GROUPED.fullmatch(value)]
    marks = {mark for mark in marks if not any(mark in value for value in fractions)}
    plain = {match[0]: match[0].replace(match[1], "") for match in groups if match[1] in marks}
    return [plain.get(value, value) for value in values]


def _find_table(rows: Rows) -> Table:
    """Split a table at its header. Titles and the details of an export may stand above it."""
    if not rows or len(rows[0]) < 2:
        raise LabelwarpError("It must have two columns: a name and a number.")
    top = rows[:-1][:20]
    named = [n for n, row in enumerate(top) if _is_header(row) and any(map(_is_heading, row))]
    first = next((number for number, row in enumerate(rows) if any(map(is_number, row))), len(rows))
    start = named[0] if named else first - 1 if first and _is_header(rows[first - 1]) else None
    return Table(rows, start)


def _is_heading(cell: str) -> bool:
    return names_classes(cell) or bool(words(cell) & _AMOUNTS)


def _is_header(row: list[str]) -> bool:
    """Whether a row is a header. One with a mistyped number is data, and is refused by name later."""
    cells = [cell for cell in row if cell]
    if sum(map(_is_heading, cells)) > 1 or any(map(names_classes, cells)):
        return len(cells) > 1
    return len(cells) > 1 and not any(re.search(r"\d|^(n/?a|nan|[?-])$", cell.lower()) for cell in cells)


def _columns(table: Table, given: str | None) -> tuple[int, int]:
    """Find the column of the names, and that of the numbers."""
    header, body, filled = table.header, table.body, table.filled
    if len(filled) < 2:
        raise LabelwarpError("It must have two columns: a name and a number.")
    numeric = [
        c for c in filled if 2 * sum(is_number(row[c]) for row in body) >= sum(bool(row[c]) for row in body)
    ]
    if given is not None:
        amounts = [table.column(given, "--frequency-column")]
    else:
        amounts = [column for column in numeric if words(header[column]) & _AMOUNTS or "%" in header[column]]
        amounts = amounts or [
            c for c in numeric if not words(header[c]) & _NO_AMOUNTS and not names_classes(header[c])
        ]
        amounts = amounts[-1:] if len(filled) == 2 else amounts
    if not amounts or not all(_in_proportion(body, amounts[0], other) for other in amounts[1:]):
        titles = table.titles(*amounts or filled)
        raise LabelwarpError(
            f"Cannot tell which column holds the frequencies: {titles}? Give --frequency-column."
        )
    others = [column for column in filled if column not in amounts] or [c for c in filled if c != amounts[0]]

    def unlike_names(column: int) -> tuple[bool, ...]:
        return not names_classes(header[column]), len(table.values[column]) < len(body) - 1, column in numeric

    return min(others, key=unlike_names), amounts[0]


def _in_proportion(body: Rows, first: int, second: int) -> bool:
    """Whether two columns say the same, as counts and their percentages do."""
    cells = (_without_thousands([row[column] for row in body], are_counts=True) for column in (first, second))
    a, b = ([as_number(cell) or 0 for cell in column] for column in cells)
    total_a, total_b = sum(a), sum(b)
    return total_a * total_b > 0 and all(
        abs(x / total_a - y / total_b) < 0.01 for x, y in zip(a, b, strict=True)
    )


def _label_rates(given: Mapping[str, Any], classes: Classes, unit: str | None, notes: Notes) -> Frequencies:
    """Read the share of photos with each label. They need not add up, and an unnamed one is NaN."""
    rates = np.full(len(classes), np.nan)
    for name, value in given.items():
        if (place := classes.position(name)) is None:
            raise LabelwarpError(
                f"The frequencies name {name!r}, which is no label.{suggestion(name, classes.names)}"
            )
        number, whole = as_number(value), 100 if unit == "percentages" or str(value).endswith("%") else 1
        if number is None or unit == "counts" or not 0 <= number <= whole:
            raise LabelwarpError(
                f"The frequency of {name!r} is {value!r}. With several labels an image, give the share of "
                "photos that have each, as in 0.3 or 30%."
            )
        rates[place] = number / whole
    notes.append("The frequencies are read as the share of photos that have each label.")
    return Frequencies(np.arange(len(rates)), rates)
