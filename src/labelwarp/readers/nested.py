"""Cells that hold JSON, as labelling tools export an answer: `{"choices": ["oak"]}`."""

import json
from contextlib import suppress
from typing import Any

from labelwarp.readers.tables import Rows

SEPARATOR = "\x1f"
"""Stands between the labels of one cell. No text file holds it."""

_KEYS = ("label", "choices", "taxonomy", "classifications", "detections", "labels")


def labels_in(value: Any) -> list[str]:
    """The labels at any depth of an answer. A taxonomy's answer is a path."""
    if isinstance(value, list):
        return [label for item in value for label in labels_in(item)]
    if not isinstance(value, dict):
        return [] if value is None else [str(value)]
    key = next((key for key in _KEYS if key in value), None)
    if key == "taxonomy" and isinstance(value[key], list):
        return ["/".join(labels_in(path)) for path in value[key]]
    return labels_in(value.get(key))


def unnest(rows: Rows) -> set[int]:
    """Replace each cell of JSON by its labels, in place. Gives the columns that had any."""
    columns = set()
    for row in rows:
        for column in [column for column, cell in enumerate(row) if cell.startswith(("{", "[{"))]:
            with suppress(ValueError, RecursionError):  # text that only looks like JSON
                row[column] = SEPARATOR.join(dict.fromkeys(labels_in(json.loads(row[column]))))
                columns |= {column} if row[column] else set()
    return columns
