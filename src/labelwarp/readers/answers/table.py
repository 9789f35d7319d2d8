"""A CSV table of labels that is edited cell by cell. All other text is written back exactly as it was."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labelwarp.cells import guarded, unguarded
from labelwarp.errors import LabelwarpError, about
from labelwarp.readers.answers.journal import Cells, Sighting
from labelwarp.readers.file import File
from labelwarp.readers.label_columns import LabelTable
from labelwarp.readers.label_table import part_of
from labelwarp.readers.locating import Locator, names_image
from labelwarp.readers.marks import ANSWER, PICKED, STATE
from labelwarp.readers.options import NO_COLUMN, ReadOptions
from labelwarp.readers.roles import Roles
from labelwarp.readers.tables import cell_text, delimiter_of, raw_records

OURS = (PICKED, STATE, ANSWER)
_FIRST_ROWS = 100  # the header is among them


@dataclass(eq=False)
class _Record:
    cells: list[str]
    """As the file spells them, with their quotes and spaces."""
    ending: str

    def text(self, column: int | None) -> str:
        return cell_text(self.cells[column]) if column is not None and column < len(self.cells) else ""


class EditableTable:
    """A row is found by its photo's key. A role is `path`, `label`, `split`, `group` or a heading of ours.

    Records that name no photo are notes. `columns` has the column of each role. `hints` are options such as
    `group_column`, which apply only if the table has that column. A missing or empty file is a new table.
    """

    def __init__(
        self, path: Path, key: Callable[[str], str], options: ReadOptions, hints: Mapping[str, Any]
    ) -> None:
        self._key, self._roles, file = key, Roles(options.treat), File(path, options.encoding)
        self.is_new = not (path.exists() and file.content)
        self._encoding, self._original = ("ascii", "path,label\r\n") if self.is_new else file.decoded
        self._delimiter = "," if self.is_new else delimiter_of(file.text)
        self._records = [_Record(*each) for each in raw_records(self._original, self._delimiter)]
        self._header, self.columns = next(iter(self._records), _Record([], "")), {"path": 0, "label": 1}
        self._written: set[str] = set()
        self._cells: dict[str, Cells] = {}  # the page asks for those of every photo after each answer
        self.is_changed = False
        self._respelt: dict[str, str] = {}  # by photo, the label that its cell stands for
        if not self.is_new:
            with about(path):
                headings = {NO_COLUMN, *(cell for row in file.rows[:_FIRST_ROWS] for cell in row)}
                fitting = {name: hint for name, hint in hints.items() if hint in headings}
                self._find_columns(file, options := replace(options, **fitting))
        self._rows: dict[str, list[_Record]] = {}
        self._end = self._records.index(self._header) + 1
        self._find_rows()
        if options.split_column is None and not any(map(self.is_split, self._values("split"))):
            self.columns.pop("split", None)
        if options.group_column is None and len(self._values("group")) < 2:
            self.columns.pop("group", None)

    def __contains__(self, photo: str) -> bool:
        return photo in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._rows))

    @property
    def header(self) -> list[str]:
        return [cell_text(cell) for cell in self._header.cells]

    def heading(self, role: str) -> str:
        return self._header.text(self.columns.get(role))

    def rows(self, photo: str, roles: tuple[str, ...]) -> list[list[str]]:
        given = {"label": self._respelt.get(photo)}
        return [
            [given.get(role) or row.text(self.columns.get(role)) for role in roles]
            for row in self._rows[photo]
        ]

    def get(self, photo: str, role: str) -> str:
        """The first cell that is filled, if the photo has several rows."""
        if role == "label" and photo in self._respelt:
            return self._respelt[photo]
        column = self.columns.get(role)
        return unguarded(next(filter(None, (row.text(column) for row in self._rows[photo])), ""))

    def cells(self, photo: str) -> Cells:
        if photo not in self._cells:
            self._cells[photo] = Cells(*(self.get(photo, role) for role in ("label", PICKED, STATE)))
        return self._cells[photo]

    def number(self, photo: str) -> int:
        """The number of the latest answer that the photo's row knows of."""
        whole = self.get(photo, ANSWER).removesuffix(".0")  # pandas writes floats in a column with gaps
        return int(whole) if whole.isdecimal() and len(whole) < 16 else 0

    def is_split(self, cell: str) -> bool:
        with suppress(LabelwarpError):
            return part_of(cell, self.heading("split"), self._roles) is not None
        return False

    def respell(self, sightings: Mapping[str, Sighting]) -> None:
        """Read numbers as the labels that the page saw: a spreadsheet saves `007` as 7, and `1.10` as 1.1."""
        known = defaultdict(set)
        for label in {each.cells.label for each in sightings.values()}:
            known[_number(label)].add(label)
        for photo in self._rows if known.keys() - {None} else ():
            if (number := _number(label := self.get(photo, "label"))) is not None:
                own = sightings[photo].cells.label if photo in sightings else ""
                meant = {own} if _number(own) == number else known[number]
                if len(meant) == 1 and label not in meant:
                    (self._respelt[photo],) = meant

    def add(self, path: str) -> None:
        """Add a row after the last photo's, above any notes."""
        row, above = _Record([], self._header.ending or "\r\n"), self._records[self._end - 1]
        above.ending = above.ending or row.ending
        self._records.insert(self._end, row)
        self._rows[self._key(path)], self._end = [row], self._end + 1
        self._write(row, self.columns["path"], path)

    def set(self, photo: str, cells: Mapping[str, str]) -> None:
        """Write the cells that differ, by role."""
        for role, text in cells.items():
            if self.get(photo, role) != text:
                self.add_column(role)
                self._cells.pop(photo, None)
                self._respelt.pop(photo if role == "label" else "", None)
                for row in self._rows[photo]:
                    self._write(row, self.columns[role], text)

    def add_column(self, role: str) -> None:
        """Add it unless it is there, to the right of every cell, also of a note without a heading."""
        if role not in self.columns:
            self.columns[role] = max(len(record.cells) for record in self._records)
            self.rename(self.columns[role], role)

    def rename(self, column: int, role: str) -> None:
        self.columns[role] = column
        self._write(self._header, column, role)

    def as_bytes(self) -> bytes:
        """In the file's own encoding, unless we wrote characters that are new to it."""
        for rows in self._rows.values():
            for row in rows:
                row.cells += [""] * (len(self._header.cells) - len(row.cells))
        text = "".join(self._delimiter.join(record.cells) + record.ending for record in self._records)
        is_unicode = self._encoding.lower().startswith("utf") and not self._original.isascii()
        if is_unicode or all(each.isascii() or each in self._original for each in self._written):
            return text.encode(self._encoding)
        return text.encode("utf-8-sig")  # Excel takes UTF-8 for UTF-8 only behind a byte order mark

    def _find_rows(self) -> None:
        """Below a note, a line that names a photo for the second time belongs to the note."""
        is_below_note = False
        for position, record in enumerate(self._records[self._end :], self._end + 1):
            name = unguarded(record.text(self.columns["path"]))
            if record.cells == self._header.cells or (len(record.cells) == 1 and record.cells[0][:1] == "#"):
                continue
            if not (name and (names_image(name) or os.path.isfile(self._key(name)))):  # noqa: PTH113
                is_below_note |= any(map(cell_text, record.cells))
            elif not (is_below_note and self._key(name) in self._rows):
                self._rows.setdefault(self._key(name), []).append(record)
                self._end = position

    def _find_columns(self, file: File, options: ReadOptions) -> None:
        ours = {row.index(role) for row in file.rows[:_FIRST_ROWS] for role in OURS if role in row}
        rows = [["" if column in ours else cell for column, cell in enumerate(row)] for row in file.rows]
        if len(rows) == 1:  # the header alone
            rows.append(["1.jpg", *rows[0][1:]])
        table = LabelTable(rows, options, Locator(file.path.parent, fixed=True))
        found = table.columns()
        named = {column: heading for column, heading in enumerate(table.header) if heading}
        headers = (each for each in self._records if all(each.text(c) == text for c, text in named.items()))
        if not named or len(found.labels) > 1 or (header := next(headers, None)) is None:
            raise unfit_for_answers("it", "a header and one column of labels")
        self._header = header
        empty = next((column for column, heading in named.items() if heading.lower() == "label"), None)
        label = found.labels[0] if found.labels else empty
        roles = {"path": found.path, "label": label, "split": found.split, "group": found.group}
        self.columns = {role: column for role, column in roles.items() if column is not None}
        self.columns |= {heading: column for column, heading in enumerate(self.header) if heading in OURS}

    def _values(self, role: str) -> frozenset[str]:
        return frozenset(self.get(photo, role) for photo in self._rows if role in self.columns) - {""}

    def _write(self, record: _Record, column: int, text: str) -> None:
        text = guarded(text)
        needs_quotes = re.search(f'["\r\n{re.escape(self._delimiter)}]|^#', text)
        record.cells += [""] * (column + 1 - len(record.cells))
        record.cells[column] = '"' + text.replace('"', '""') + '"' if needs_quotes else text
        self._written.update(text)
        self.is_changed = True


def unfit_for_answers(table: object, need: str) -> LabelwarpError:
    return LabelwarpError(
        f"To take answers, {table} needs {need}. Give --labels NEW.csv to leave it as it is."
    )


def _number(label: str) -> float | None:
    return float(label) if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", label) else None
