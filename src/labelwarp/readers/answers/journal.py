"""The journal beside a table of answers. Every answer is appended to it before the table is touched."""

import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from labelwarp.errors import require_known_version
from labelwarp.readers.answers.contents import Content

FORMAT_VERSION = 2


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


class Sighting(NamedTuple):
    """A labelled photo as the page last saw it, so that its label can follow it to another path."""

    path: str
    content: Content
    cells: Cells
    given: str
    """The label that its folder, or the table that it came from, gave it."""
    moved: bool = False


class Point(NamedTuple):
    """The estimate of accuracy at a number of labels."""

    labels: int
    low: float
    high: float


def journal_path(table: Path) -> Path:
    return table.with_name(f".{table.name}.journal")


def recorded_sources(table: Path) -> set[str]:
    """The keys of its journal's `sources`, without the work of reading all its answers."""
    records = _records(journal_path(table), mentioning=b'"sources"')
    return {source for record in records for source in record.get("sources", ())}


def _records(path: Path, mentioning: bytes = b"") -> Iterator[dict[str, Any]]:
    for line in path.read_bytes().splitlines() if path.exists() else ():
        if mentioning in line:
            with suppress(json.JSONDecodeError, UnicodeDecodeError):
                record = json.loads(line)
                require_known_version(record.get("format_version"), FORMAT_VERSION, str(path))
                yield record


class Journal:
    """One JSON object a line. A line that a kill cut short was never confirmed to the page.

    `key` turns a path cell into a photo's key. Unless `writable`, additions are only kept in memory.
    """

    def __init__(self, path: Path, key: Callable[[str], str], *, writable: bool) -> None:
        self.path, self._key, self.writable = path, key, writable
        self.changes: dict[int, Change] = {}
        self.steps: dict[str, list[Change]] = {}
        """By the id of the page's request, so that one that is sent twice counts once."""
        self.latest: dict[str, Change] = {}
        """By photo, like the next three."""
        self.sightings: dict[str, Sighting] = {}
        self.added: dict[str, int] = {}
        """The highest number when the page added the photo's row. Older copies of the table lack it."""
        self._held: dict[tuple[str, int, str], int] = {}
        self._digests: dict[int, str] = {}
        self.by_content: dict[tuple[str, str], Sighting] = {}
        """By photo and digest, with what a path held earlier."""
        self.classes: dict[str, bool] = {}
        """By label, the classes that were added to a taxonomy or list (True), or removed from it."""
        self.classes_before: dict[str, dict[str, bool | None]] = {}
        """By step, what `classes` said of those that it changed."""
        self.points: list[Point] = []
        self.sources: dict[str, dict[str, Any]] = {}
        """Each folder or table that the page was opened on, and the options that it was read with."""
        self.label_column: str | None = None
        self.has_version_1 = False
        for record in _records(path):
            self._take(record)

    def number(self, photo: str) -> int:
        """The number of the photo's latest answer, or 0."""
        return self.latest[photo].number if photo in self.latest else 0

    def first_held(self, photo: str, number: int, label: str) -> float:
        """The photo's latest answer when its row first held this number and label. Infinite if never."""
        return self._held.get((photo, number, label), math.inf)

    def photo_of(self, change: Change) -> str | None:
        """Where the photo that got this answer is now, if that is known."""
        photo, digest = self._key(change.path), self._digests.get(change.number)
        if digest is None or not self.by_content[photo, digest].moved:
            return photo
        found = (key for (key, other), each in self.by_content.items() if other == digest and not each.moved)
        return next(found, None)

    def add(self, **record: Any) -> None:
        """Append the fields that are not empty, as one line. It is on the disk when this returns."""
        if not (fields := {name: value for name, value in record.items() if value}):
            return
        line = json.dumps({"format_version": FORMAT_VERSION, **fields})
        if self.writable:
            with self.path.open("a", encoding="utf-8") as file:
                file.write("\n" + line)
                file.flush()
                os.fsync(file.fileno())
        self._take(json.loads(line))

    def _take(self, record: dict[str, Any]) -> None:
        self.has_version_1 |= record["format_version"] == 1
        self.sources |= record.get("sources", {})
        self.label_column = record.get("label_column", self.label_column)
        for path, number in record.get("added", ()):
            self.added[self._key(path)] = number
        for path, number, label in record.get("rows", ()):
            self._hold(self._key(path), number, label)
        changes = [
            Change(n, path, Cells(*old), Cells(*new)) for n, path, old, new in record.get("changes", ())
        ]
        for change in changes:
            photo = self._key(change.path)
            self._hold(photo, self.number(photo), change.before.label)
            self.changes[change.number] = self.latest[photo] = change
            self._hold(photo, change.number, change.after.label)
        if "step" in record:
            self.steps[record["step"]] = changes
        if edits := record.get("classes"):
            self.classes_before[record["step"]] = {label: self.classes.get(label) for label in edits}
            self.classes = {label: kept for label, kept in (self.classes | edits).items() if kept is not None}
        for path, content, cells, *rest in record.get("sightings", ()):
            photo, sighting = self._key(path), Sighting(path, Content(*content), Cells(*cells), *rest)
            self.by_content[photo, sighting.content.digest] = sighting
            if not sighting.moved or self.sightings[photo].content.digest == sighting.content.digest:
                self.sightings[photo] = sighting
        for change in changes:
            if seen := self.sightings.get(self._key(change.path)):
                self._digests[change.number] = seen.content.digest
        if "point" in record:
            point = Point(*record["point"])
            self.points = [*(each for each in self.points if each.labels < point.labels), point]

    def _hold(self, photo: str, number: int, label: str) -> None:
        self._held.setdefault((photo, number, label), self.number(photo))
