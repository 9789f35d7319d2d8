"""A label table held whole, so that it is written back with all that its owner added."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Self

from labelwarp.cells import csv_bytes, guarded, unguarded
from labelwarp.errors import LabelwarpError, about
from labelwarp.labelling.journal import Cells
from labelwarp.readers.file import File
from labelwarp.readers.label_columns import LabelTable
from labelwarp.readers.locating import Locator
from labelwarp.readers.marks import PICKED, STATE
from labelwarp.readers.options import INFERRED
from labelwarp.readers.roles import UNLABELLED, Roles

ANSWER = "answer"
"""The column with the number of each row's latest answer, which shows how old a copy of the table is."""


class Table:
    """Rows are found by `photo_key`. A role is `path`, `label`, `split`, `group` or a column of ours."""

    def __init__(self, folder: Path, header: list[str], columns: dict[str, int]) -> None:
        self._folder, self._header, self._columns = folder, header, columns
        self._rows: list[list[str]] = []
        self._by_photo: dict[str, list[list[str]]] = {}

    @classmethod
    def read(cls, path: Path, encoding: str | None) -> Self:
        with about(path):
            rows = File(path, encoding).rows
            table = LabelTable(rows, INFERRED, Locator(path.parent, fixed=True))
            found = table.columns(with_labels=True)
        header = list(table.header)
        names = (unguarded(row[found.path]).replace("\\", "/") for row in table.body)
        if (
            header != rows[0]
            or len(found.labels) > 1
            or not any(os.path.lexists(path.parent / name) for name in names)
        ):
            raise LabelwarpError(
                f"{path} cannot take answers. It needs a header in its first row, one column of labels, and "
                "paths that start at its folder. Give --labels NEW.csv to leave it as it is."
            )
        roles = {
            "path": found.path,
            "label": next(iter(found.labels), None),
            "split": found.split,
            "group": found.group,
        }
        columns = {heading.lower(): column for column, heading in enumerate(header)}
        made = cls(path.parent, header, columns | {role: at for role, at in roles.items() if at is not None})
        for row in table.body:
            made._keep(list(row))
        return made

    def __contains__(self, photo: str) -> bool:
        return photo in self._by_photo

    @property
    def photos(self) -> list[str]:
        return list(self._by_photo)

    @property
    def latest_answer(self) -> int:
        return max(map(self.answer_number, self._by_photo), default=0)

    def photo_key(self, path: str) -> str:
        return os.path.normpath(self._folder / path.replace("\\", "/"))

    def get(self, photo: str, role: str) -> str:
        row, column = self._by_photo[photo][0], self._columns.get(role, -1)
        return unguarded(row[column]) if 0 <= column < len(row) else ""

    def cells(self, photo: str) -> Cells:
        label = self.get(photo, "label")
        return Cells("" if _is_no_label(label) else label, self.get(photo, PICKED), self.get(photo, STATE))

    def answer_number(self, photo: str) -> int:
        whole = self.get(photo, ANSWER).removesuffix(".0")  # pandas writes floats in a column with gaps
        return int(whole) if whole.isdecimal() else 0

    def add(self, cells: Mapping[str, str]) -> None:
        self._keep(self._filled([], cells))

    def set(self, photo: str, cells: Mapping[str, str]) -> None:
        for row in self._by_photo[photo]:
            self._filled(row, cells)

    def as_bytes(self) -> bytes:
        return csv_bytes([self._header, *(row + [""] * (len(self._header) - len(row)) for row in self._rows)])

    def _keep(self, row: list[str]) -> None:
        self._rows.append(row)
        self._by_photo.setdefault(self.photo_key(unguarded(row[self._columns["path"]])), []).append(row)

    def _filled(self, row: list[str], cells: Mapping[str, str]) -> list[str]:
        for role, text in cells.items():
            if role not in self._columns:
                self._columns[role] = len(self._header)
                self._header.append(role)
            row += [""] * (len(self._header) - len(row))
            row[self._columns[role]] = guarded(text)
        return row


@cache
def _is_no_label(cell: str) -> bool:
    return Roles(None).of(cell) == UNLABELLED
