"""CSV files for people who open them in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

from labelwarp.errors import LabelwarpError

_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


def guarded(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_bytes(rows: Iterable[Iterable[str]]) -> bytes:
    """Excel takes UTF-8 for UTF-8 only behind a byte order mark, which ASCII is spared."""
    output = io.StringIO()
    csv.writer(output).writerows(rows)
    text = output.getvalue()
    try:
        return text.encode("utf-8" if text.isascii() else "utf-8-sig")
    except UnicodeEncodeError as error:
        line = text[text.rfind("\n", 0, error.start) + 1 : error.end]
        raise LabelwarpError(
            f"A file's name is not UTF-8, so no table can hold it: {line!a}. Rename it."
        ) from None
