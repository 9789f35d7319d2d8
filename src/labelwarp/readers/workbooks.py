"""Excel workbooks, with each cell as the text that the sheet shows."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from labelwarp.errors import LabelwarpError, require_at_most
from labelwarp.readers import limits
from labelwarp.readers.tables import Rows, tidy


def read_sheets(content: bytes) -> list[Rows]:
    """The rows of each visible sheet that has any; at least one sheet."""
    import openpyxl  # pandas would lose merged cells, and the formats that make 0.3 `30%` and 7 `007`

    try:
        with warnings.catch_warnings(action="ignore"):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
            require_at_most(unpacked, limits.TEXT_BYTES, "bytes packed in it", "Save it as CSV.")
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = [tidy(_sheet_rows(sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except LabelwarpError:
        raise
    except Exception as error:  # a damaged workbook fails in zipfile, zlib, the XML parser or openpyxl
        raise LabelwarpError(f"This is not a readable workbook ({error}). Save it as .xlsx or CSV.") from None
    return [rows for rows in sheets if rows] or [[]]


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    """Cells that are merged downwards repeat their value in every row."""
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # some programs store a wrong size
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
