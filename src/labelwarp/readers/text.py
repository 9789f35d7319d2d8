"""Text and tables as editors and spreadsheets save them. Every cell stays text: `007`, `NA` and `no` too."""

import codecs
import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError
from labelwarp.taxonomy import limits

__all__ = ["read_rows", "read_text"]

Rows = list[list[str]]

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DELIMITERS = "\t;,|"
_MOST_ACCENTS = 100  # composing sorts them in quadratic time
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f]")


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16, UTF-32 or Windows-1252 file, with `\\n` ending its lines."""
    with _open(path) as file:
        data = file.read(limits.TEXT_BYTES + 1)
    limits.require_at_most(len(data), limits.TEXT_BYTES, f"bytes in {path}", "Give a smaller file.")
    text = _decode(data)
    remedy = "Save it as plain UTF-8 text, or a spreadsheet as .xlsx."
    if text is None:
        raise LabelwarpError(f"{path} is not a text file. {remedy}")
    text = text.removesuffix("\x1a").replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise LabelwarpError(f"{path} is not a text file: line {line} holds {control[0]!r}. {remedy}")
    if text.lstrip().startswith("```"):  # pasted together with its Markdown fence
        text = re.sub(r"(?m)^```\w* *$", "", text)
    return text


def read_rows(path: Path) -> Rows:
    """The rows of a CSV, TSV or xlsx file: stripped, equally long, and without the empty ones.

    Of a workbook, this is the first visible sheet with a table. A title above the header stays a row.
    """
    if is_workbook(path):
        sheets = read_sheets(path)
        return next((rows for rows in sheets if len(rows) > 1 and len(rows[0]) > 1), sheets[0])
    text = read_text(path)
    try:
        return split_rows(text)
    except LabelwarpError as error:
        raise LabelwarpError(f"{path}: {error}") from None


def clean(name: str) -> str:
    """A name without stray or invisible spaces, and with its accents composed."""
    name = name.replace("\u200b", "")
    if len(name) > _MOST_ACCENTS and not name.isascii():
        runs = groupby(name, lambda character: unicodedata.category(character).startswith("M"))
        accents = max((len(list(run)) for is_accent, run in runs if is_accent), default=0)
        limits.require_at_most(accents, _MOST_ACCENTS, "accents on one letter", "Retype that name.")
    return " ".join(unicodedata.normalize("NFC", name).split())


def is_workbook(path: Path) -> bool:
    with _open(path) as file:
        return file.read(4) == b"PK\x03\x04"


def split_rows(text: str) -> Rows:
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's way to declare the delimiter
        text = text[hint.end() :]
    delimiter = hint[1] if hint else sniff_delimiter(text) or ","
    reader = csv.reader(io.StringIO(text + "\n\0"), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = _tidy(reader)
    except csv.Error as error:
        raise LabelwarpError(f"Line {reader.line_num} cannot be read ({error}). Check its quotes.") from None
    # The closing NUL is a row of its own unless an open quote swallowed it, and all the rows before it.
    if (last := rows.pop())[0] != "\0":
        opened = next(cell for cell in reversed(last) if cell).splitlines()[0]
        raise LabelwarpError(f"The quote before {opened[:40]!r} is never closed. Close or remove it.")
    return rows


def sniff_delimiter(text: str) -> str | None:
    """The delimiter that splits the most lines, and then the one that splits them most evenly."""
    lines = [re.sub(r'"[^"]*"', "x", line) for line in text[:200_000].split("\n") if line.strip()][:500]

    def fit(delimiter: str) -> tuple[float, int]:
        split = [line for line in lines if delimiter in line.lstrip()]
        as_prose = sum(is_punctuation(delimiter, line) for line in split)
        counts = Counter(line.count(delimiter) for line in split)
        return len(split) - 0.9 * as_prose, max(counts.values(), default=0)

    best = max(_DELIMITERS, key=fit)
    return best if fit(best)[0] else None


def is_punctuation(delimiter: str, line: str) -> bool:
    """Whether a space follows every use, as in the name `tench, Tinca tinca`."""
    return delimiter in ",;" and line.count(delimiter) == line.count(delimiter + " ")


def read_sheets(path: Path) -> list[Rows]:
    """The rows of each visible sheet that has any; at least one sheet."""
    import openpyxl

    try:
        with _open(path) as file, warnings.catch_warnings(action="ignore"):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            limits.require_at_most(unpacked, limits.TEXT_BYTES, f"bytes packed in {path}", "Save it as CSV.")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = []
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # some programs store a wrong size
                sheets.append(_tidy(_sheet_rows(sheet)))
    except LabelwarpError:
        raise
    except Exception as error:  # a damaged workbook fails in zipfile, zlib, the XML parser or openpyxl
        raise LabelwarpError(
            f"{path} is not a readable workbook ({error}). Save it as .xlsx or CSV."
        ) from None
    return [rows for rows in sheets if rows] or [[]]


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    """Cells that are merged downwards repeat their value in every row."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as xml:  # a sheet that is read as a stream does not list its merged cells
        merged = re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml.read())
    starts = defaultdict(list)
    for column, top, _, bottom in (range_boundaries(cells.decode()) for cells in merged):
        starts[top].append((column - 1, bottom))
    carried: dict[int, tuple[str, int]] = {}
    for number, cells in enumerate(sheet.iter_rows(), 1):
        row = [_cell_text(cell) for cell in cells]
        for column, (value, bottom) in carried.items():
            if number <= bottom and any(row):
                row += [""] * (column + 1 - len(row))
                row[column] = value
        carried |= {
            column: (row[column], bottom) for column, bottom in starts.get(number, ()) if row[column:]
        }
        yield row


def _cell_text(cell: object) -> str:
    value = getattr(cell, "value", None)
    if isinstance(value, int | float) and "%" in getattr(cell, "number_format", ""):
        return f"{100 * value:.10g}%"
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        shown = getattr(cell, "number_format", "")  # the format 000 shows 7 as 007
        return str(int(value)).zfill(len(shown) if set(shown) == {"0"} else 0)
    return "" if value is None else str(value)


def _tidy(raw: Iterable[Iterable[str]]) -> Rows:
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
        limits.require_at_most(
            max(seen, width * len(rows)), limits.TABLE_CELLS, "cells", "Remove some columns."
        )
    for row in rows:
        row.extend([""] * (width - len(row)))
    return rows


def _open(path: Path) -> io.BufferedReader:
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise LabelwarpError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _decode(data: bytes) -> str | None:
    encodings = [encoding for mark, encoding in _MARKS if data.startswith(mark)][:1]
    even, odd = data[:1000:2].count(0), data[1:1000:2].count(0)
    if not encodings and 8 * abs(even - odd) > len(data[:1000]):  # unmarked UTF-16: ASCII has a zero byte
        encodings = ["utf-16-le" if odd > even else "utf-16-be"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None
