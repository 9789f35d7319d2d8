"""Tables as rows of text: `007`, `NA` and `no` stay what they are."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from labelwarp.errors import LabelwarpError, listed, require_at_most, suggestion
from labelwarp.readers import limits
from labelwarp.readers.words import is_number
from labelwarp.taxonomy.names import folded

Rows = list[list[str]]
"""Stripped, equally long, and without the empty ones."""

_DELIMITERS = "\t;,|"
_QUOTED = re.compile(r'"[^"]*"')
_HINT = re.compile(r'\s*"?sep=([ -~\t])"?\n')  # Excel's way to declare the delimiter
_QUOTED_CELL = r'[ \ufeff]*+"(?:[^"]++|"")*+"'
_COMMENT = r"#(?: (?![ ,;|])[^\r\n]*)?(?![^\r\n])"


class Table:
    """The rows below the header, which is the row `start`. Without one, `header` is blank."""

    def __init__(self, rows: Rows, start: int | None) -> None:
        self.header = [""] * len(rows[0]) if start is None else rows[start]
        # Tables that were printed, or joined end to end, repeat their header.
        self.body = [row for row in rows[0 if start is None else start + 1 :] if row != self.header]

    @cached_property
    def cells(self) -> list[tuple[str, ...]]:
        """By column, like `values`."""
        return list(zip(*self.body, strict=True))

    @cached_property
    def values(self) -> list[set[str]]:
        return [set(column) - {""} for column in zip(*self.body, strict=True)]

    @property
    def filled(self) -> list[int]:
        return [column for column, values in enumerate(self.values) if values]

    def has_text(self, column: int) -> bool:
        return not all(map(is_number, self.values[column]))

    def column(self, name: str, option: str) -> int:
        """The column that an option gives by its name, or by its number from 1."""
        name, header = str(name).strip(), self.header
        for spelling in (str, folded):
            if spelling(name) in (names := [spelling(cell) for cell in header]):
                return names.index(spelling(name))
        if name.isdecimal() and 1 <= int(name[:9]) <= len(header):
            return int(name[:9]) - 1
        known = listed(map(repr, filter(None, header)), 30) or f"the numbers 1 to {len(header)}"
        raise LabelwarpError(
            f"There is no column {name!r} for {option}.{suggestion(name, header)} Columns: {known}."
        )

    def titles(self, *columns: int) -> str:
        return listed(repr(self.header[c]) if self.header[c] else f"column {c + 1}" for c in columns)


def split_rows(text: str) -> Rows:
    """Parse delimited text. A line that starts with `# ` is a comment, except within a quoted cell."""
    import pandas

    delimiter = delimiter_of(text)
    if hint := _HINT.match(text):
        text = text[hint.end() :]
    if "#" in text:
        escaped = re.escape(delimiter)
        saved_comment = rf'(?="# ){_QUOTED_CELL}{escaped}+$'  # as a spreadsheet writes it back
        parts = rf"(?m)^(?:{_COMMENT}|{saved_comment})|(?:^|(?<={escaped}))({_QUOTED_CELL})"
        text = re.sub(parts, r"\1", text)
    lines = f"{text}\n{_QUOTED.sub('', text)}".split("\n")  # a quoted cell may span lines
    width = 1 + max(line.count(delimiter) for line in lines)
    require_at_most(width, limits.TABLE_COLUMNS, "columns", "Remove those that you do not need.")
    _require_few_cells(width * text.count("\n"))
    try:
        table = pandas.read_csv(
            io.StringIO(text),
            sep=delimiter,
            names=range(width),
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except ValueError as error:
        cause = str(error).strip().rpartition("error: ")[2]
        cause = cause.replace("EOF inside string", "a quote is not closed")
        raise LabelwarpError(f"The table cannot be read: {cause}. Check its quotes.") from None
    if not isinstance(table.index, pandas.RangeIndex):  # where pandas puts the cells beyond `width`
        raise LabelwarpError("The table's first row has more cells than it seems to. Check its quotes.")
    return tidy(table.to_numpy().tolist())


def raw_records(text: str, delimiter: str) -> Iterator[tuple[list[str], str]]:
    """Each record's cells exactly as they are spelt, and its line ending. A comment is one cell."""
    escaped = re.escape(delimiter)
    cell = rf"(?:{_QUOTED_CELL})?[^{escaped}\r\n]*+"
    for match in re.finditer(rf"(?!\Z)(?:({_COMMENT})|({cell}(?:{escaped}{cell})*+))(\r\n|\r|\n|\Z)", text):
        comment, record, ending = match.groups()
        if comment or '"' not in record:
            yield [comment] if comment else record.split(delimiter), ending
        else:
            yield re.findall(f"({cell}){escaped}", record + delimiter), ending


def cell_text(raw: str) -> str:
    """What a cell of `raw_records` says."""
    if '"' in raw and (quoted := re.match(_QUOTED_CELL, raw)):
        raw = quoted[0].lstrip(" \ufeff")[1:-1].replace('""', '"') + raw[quoted.end() :]
    return raw.lstrip("\ufeff").strip()


def delimiter_of(text: str) -> str:
    hint = _HINT.match(text)
    return hint[1] if hint else sniff_delimiter(re.sub(f"(?m)^{_COMMENT}", "", text[:400_000])) or ","


def sniff_delimiter(text: str) -> str | None:
    """The delimiter that splits the most lines, and then the one that splits them most evenly."""
    lines = [_QUOTED.sub("x", line) for line in text[:200_000].split("\n") if line.strip()][:500]

    def fit(delimiter: str) -> tuple[float, bool, int]:
        split = [line for line in lines if delimiter in line.lstrip()]
        as_prose = sum(is_punctuation(delimiter, line) for line in split)
        counts = Counter(line.count(delimiter) for line in split)
        # Even with a space after it, one that is in every line beats one that is only in some cells.
        is_everywhere = len(split) == len(lines) > 0
        return (
            len(split) - 0.9 * as_prose * (not is_everywhere),
            not as_prose,
            max(counts.values(), default=0),
        )

    best = max(_DELIMITERS, key=fit)
    return best if fit(best)[0] else None


def is_punctuation(delimiter: str, line: str) -> bool:
    """Whether a space follows every use, as in the name `tench, Tinca tinca`."""
    return delimiter in ",;" and line.count(delimiter) == line.count(delimiter + " ")


def tidy(raw: Iterable[Iterable[str]]) -> Rows:
    rows: Rows = []
    width = seen = 0
    for cells in raw:
        row = [cell.strip() for cell in cells]
        seen += len(row) + 1
        while row and not row[-1]:
            row.pop()
        if row:
            rows.append(row)
            width = max(width, len(row))
        _require_few_cells(max(seen, width * len(rows)))
    for row in rows:
        row.extend([""] * (width - len(row)))
    return rows


def records_as_rows(records: Sequence[dict[str, Any]]) -> list[list[Any]]:
    """A header of all the keys, and then each record's values."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    _require_few_cells(len(records) * len(keys))
    return [keys, *([record.get(key) for key in keys] for record in records)]


def _require_few_cells(count: int) -> None:
    require_at_most(count, limits.TABLE_CELLS, "cells", "Remove some columns.")
