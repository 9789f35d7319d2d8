"""CSV files for people who open them in a spreadsheet."""

import csv
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

from labelwarp.errors import LabelwarpError

_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


def guarded(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def relative_path(image: str, folder: str | Path) -> str:
    """A path cell, with forward slashes. `./` protects a leading space or `#`."""
    try:
        path = os.path.relpath(image, folder)
        if path.startswith(os.pardir):  # a link's parent is not the folder that holds the link
            path = os.path.relpath(Path(image).parent.resolve() / Path(image).name, Path(folder).resolve())
    except ValueError:  # on another drive
        path = str(Path(image).absolute())
    _require_utf8(path)
    return "./" * (path[0].isspace() or path[0] == "#") + path.replace(os.sep, "/")


def is_utf8(name: str) -> bool:
    return not re.search("[\ud800-\udfff]", name)


def csv_bytes(rows: Iterable[Iterable[str]]) -> bytes:
    """Excel takes UTF-8 for UTF-8 only behind a byte order mark, which ASCII is spared."""
    output = io.StringIO()
    csv.writer(output).writerows(rows)
    text = output.getvalue()
    for line in text.splitlines():
        _require_utf8(line)
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _require_utf8(text: str) -> None:
    if not is_utf8(text):
        raise LabelwarpError(f"A file's name is not UTF-8, so no table can hold it: {text!a}. Rename it.")
