"""Reading a table with one row an image: its path, its label and perhaps its split."""

import logging
import re
from pathlib import Path

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.find import EXTENSIONS, UNSUPPORTED

log = logging.getLogger(__name__)

Entry = tuple[Path, str | None, str | None]
"""An image's path, label and part."""

PART_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# In order of preference, and without case, spaces or punctuation.
_PATH_HEADERS = ("path", "filepath", "imagepath", "file", "filename", "image", "imagefile", "img", "photo")
_LABEL_HEADERS = ("label", "labels", "class", "classname", "category", "target")
_PART_HEADERS = ("split", "partition", "subset", "set")
_NOT_TABLES = (*EXTENSIONS, ".zip", ".tar", ".gz", ".tgz", ".7z", ".rar", ".pkl")


def read_label_table(table: Path) -> list[Entry]:
    """The distinct rows. Paths are absolute, or relative to the table's folder."""
    # Imported here, so that prediction does not wait for the taxonomy package.
    from labelwarp.readers.text import clean, read_rows

    if table.name.lower().endswith(_NOT_TABLES):
        raise LabelwarpError(
            f"{table} is neither a folder nor a table. Give a folder of class folders "
            "(unpack an archive first), or a CSV of paths and labels."
        )
    header, body = _header_and_body(table, read_rows(table))
    path_column, label_column, part_column = _columns(table, header, body)
    width = max((column + 1 for column, cell in enumerate(header) if cell), default=0)
    entries: dict[Entry, None] = {}
    for row in body:
        if row == header:  # Tables that were joined end to end repeat it.
            continue
        name, part = row[path_column], "" if part_column is None else row[part_column]
        if not _is_image(name):
            raise LabelwarpError(
                f"{table}: the row {row} names no image in column {path_column + 1}. "
                "Give a path with its extension, or delete the row."
            )
        if header and any(row[width:]):
            raise LabelwarpError(
                f"{table}: the row {row} has more cells than the header. Quote cells that hold the delimiter."
            )
        if part and part.lower() not in PART_NAMES:
            raise LabelwarpError(f"{table}: {name} has the split {part!r}. Use train, val, test or nothing.")
        path = table.parent / name.replace("\\", "/")
        entries[path, clean(row[label_column]) or None, PART_NAMES.get(part.lower())] = None
    return list(entries)


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(EXTENSIONS + UNSUPPORTED)


def _find(header: list[str], names: tuple[str, ...]) -> int | None:
    plain = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    return next((plain.index(name) for name in names if name in plain), None)


def _header_and_body(table: Path, rows: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """The body starts at the first image; titles and notes may stand above the header."""
    first = next((number for number, row in enumerate(rows) if any(map(_is_image, row))), None)
    if first is None:
        raise LabelwarpError(
            f"{table} names no images. It needs a column of paths that end in {', '.join(EXTENSIONS)}."
        )
    for number in reversed(range(first)):
        if sum(map(bool, rows[number])) > 1 and _find(rows[number], _LABEL_HEADERS) is not None:
            return rows[number], rows[number + 1 :]
    return (rows[first - 1] if first and sum(map(bool, rows[first - 1])) > 1 else []), rows[first:]


def _columns(table: Path, header: list[str], body: list[list[str]]) -> tuple[int, int, int | None]:
    """The columns of the path, the label and the split."""
    first = next(row for row in body if any(map(_is_image, row)))
    with_images = [column for column, cell in enumerate(first) if _is_image(cell)]
    named = _find(header, _PATH_HEADERS)
    path = named if named is not None and named in with_images else with_images[0]
    part = _find(header, _PART_HEADERS)
    label = _find(header, _LABEL_HEADERS)
    others = {column for row in [header, *body] for column, cell in enumerate(row) if cell} - {path, part}
    if label is not None:
        # Beside `order` and `species`, a column named `class` is a rank.
        if len(others) > 1 and not header[label].lower().startswith("label"):
            log.warning(
                "%s: the labels are taken from %r. To use another column, name it label.",
                table,
                header[label],
            )
        return path, label, part
    if len(others) != 1:
        found = f"Its header has {listed(map(repr, header))}" if header else "It has no header"
        raise LabelwarpError(
            f"{table}: cannot tell which column holds the labels. {found}; name the columns path and label."
        )
    return path, others.pop(), part
