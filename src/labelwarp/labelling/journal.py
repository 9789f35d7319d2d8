"""Every answer, appended to a file of its own before the table is touched."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from labelwarp.errors import require_known_version

FORMAT_VERSION = 1


class Cells(NamedTuple):
    """What an answer sets in a photo's row."""

    label: str = ""
    picked: str = ""
    state: str = ""


class Change(NamedTuple):
    number: int
    path: str
    before: Cells
    after: Cells


class Point(NamedTuple):
    """The estimate of accuracy at a number of labels."""

    labels: int
    low: float
    high: float


class Journal:
    """One JSON object a line. A line that a kill cut short was never confirmed to the page."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.changes: dict[int, Change] = {}
        self.points: list[Point] = []
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(json.JSONDecodeError, UnicodeDecodeError):
                self._take(json.loads(line))

    def add_changes(self, changes: Iterable[Change]) -> None:
        self._append({"changes": list(changes)})

    def add_point(self, point: Point) -> None:
        self._append({"point": point})

    def _append(self, record: dict[str, Any]) -> None:
        record = {"format_version": FORMAT_VERSION, **record}
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(record))
            file.flush()
            os.fsync(file.fileno())
        self._take(record)

    def _take(self, record: dict[str, Any]) -> None:
        require_known_version(record.get("format_version"), FORMAT_VERSION, str(self.path))
        for number, path, before, after in record.get("changes", ()):
            self.changes[number] = Change(number, path, Cells(*before), Cells(*after))
        if "point" in record:
            point = Point(*record["point"])
            self.points = [*(each for each in self.points if each.labels < point.labels), point]
