"""Merges a table of answers with its journal and with the photos as they are now.

The page writes the outcome back. Every other command works out the same in memory, and writes nothing.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from labelwarp.cells import is_utf8, relative_path
from labelwarp.errors import LabelwarpError, counted, listed
from labelwarp.readers.answers.contents import content_of, stamp_of
from labelwarp.readers.answers.journal import Cells, Change, Journal, Sighting, journal_path
from labelwarp.readers.answers.moves import find_moves, is_backup
from labelwarp.readers.answers.table import EditableTable
from labelwarp.readers.answers.version1 import migrate
from labelwarp.readers.find import images_by_folder
from labelwarp.readers.locating import spelling_on_disk
from labelwarp.readers.marks import ANSWER, MARKS, MOVED, NEW_CLASS, PICKED, STATE
from labelwarp.readers.options import INFERRED, ReadOptions
from labelwarp.readers.roles import UNLABELLED, Entry, Roles

Source = Mapping[str, Entry[Path]]
"""By key, the photos as their folders or their own table give them."""

_FIELDS = {"split": "part", "group": "group"}
COLUMN_ROLES = ("path", "label", "split", "group")
_COLUMNS = [f"{role}_column" for role in COLUMN_ROLES]
READING = (*_COLUMNS, "layout", "treat")
"""The options that the journal records, so that later commands read the source as the page did."""


class LabelStore:
    """The table at `path`, for the photos of `source`, which is a folder, another table or `path` itself.

    A photo's key is its absolute path. `notices` has the latest message of each kind.
    """

    def __init__(
        self, path: Path, source: Path, options: ReadOptions = INFERRED, *, writable: bool = False
    ) -> None:
        self.path, self.source = path, source
        self.is_own_source = path.resolve() == source.resolve()
        self.folder = Path((self.is_own_source and options.image_folder) or path.parent)
        self._real_folder = cache(lambda folder: os.path.realpath(self.folder / folder))
        self.journal = Journal(journal_path(path), self.key, writable=writable)
        self.source_name = relative_path(str(source.resolve()), path.parent.resolve())
        recorded = self.journal.sources.get(self.source_name, {})
        given = {name: value for name in READING if (value := getattr(options, name))}
        given["treat"] = treat = {**recorded.get("treat", {}), **(options.treat or {})}
        self.source_options = replace(options, **recorded | given)
        """What the page was given for reading the source fills the gaps in `options`."""
        self.options = replace(options if self.is_own_source else options.for_another_table(), treat=treat)
        self.notices: dict[str, str] = {}
        self.highest = max(self.journal.changes, default=0)
        self.source_roles: set[str] = set()
        """Of `split` and `group`, those that the source gives."""
        self.read_table()
        # Without a record of what the source said, an empty cell of the page's table was emptied on purpose.
        self._is_inherited = not self.journal.sources and (
            self.journal.has_version_1 or ANSWER in self.table.header
        )

    def key(self, cell: str) -> str:
        if not cell.isascii() or "\\" in cell or "%" in cell:
            cell = spelling_on_disk(self.folder, cell) or cell.replace("\\", "/")
        folder, slash, name = cell.replace(os.sep, "/").rpartition("/")
        return os.path.join(self._real_folder(folder + slash), name)  # noqa: PTH118 (several times faster)

    def key_of(self, image: object) -> str:
        folder, name = os.path.split(str(image))
        return os.path.join(self._real_folder(os.path.join(os.getcwd(), folder)), name)  # noqa: PTH109, PTH118

    def read_table(self) -> None:
        """Read the file, and put back the answers that it lacks."""
        hints = {name: getattr(self.source_options, name) for name in _COLUMNS}
        pinned, given = self.journal.label_column, hints["label_column"]
        table = EditableTable(self.path, self.key, self.options, hints | {"label_column": pinned or given})
        if pinned and pinned not in table.header and ANSWER in table.header:
            if given not in table.header:
                raise LabelwarpError(
                    f"{self.path} has lost its column {pinned!r}. Give it that heading again, or give "
                    "--label-column."
                )
            table = EditableTable(self.path, self.key, self.options, hints)
        migrate(table, self.journal)
        table.respell(self.journal.sightings)
        self._note_rows(table, list(table))
        self.table, self.age = table, max(map(table.number, table), default=0)
        """`age` is the highest number in the file."""
        self.highest = max(self.highest, self.age)
        self._restore()

    def merge(self, source: Source) -> None:
        """Give each photo a row, let labels follow moved photos, and take over the source's new labels."""
        table = self.table
        self.source_roles = {
            role for role, field in _FIELDS.items() if any(getattr(each, field) for each in source.values())
        }
        listed_here = {photo: Entry(Path(photo), self.given(photo)) for photo in table}
        if unwritable := {photo for photo in source if not is_utf8(photo)}:
            self.notices["names"] = (
                f"No table can hold a name that is not UTF-8: {listed(map(ascii, unwritable), 3)}."
            )
        every = (listed_here | dict(source)).items()
        source = {photo: entry for photo, entry in every if stamp_of(photo) and photo not in unwritable}
        moves = find_moves(self.journal, table, self.key, source, self._nearby)
        source |= {photo: Entry(Path(photo)) for photo in moves if photo not in source}
        self._add_rows(source)
        left = {(each.path, each.content) for photo, each in moves.items() if not is_backup(photo, each)}
        changes = {
            photo: self._merged(photo, entry, moves.get(photo), left) for photo, entry in source.items()
        }
        self.change(
            {photo: cells for photo, cells in changes.items() if cells != table.cells(photo)},
            given={photo: entry.label or "" for photo, entry in source.items()},
            left=[sighting._replace(moved=True) for sighting in moves.values()],
        )
        self._is_inherited = False
        for photo, sighting in moves.items():
            if (old := self.key(sighting.path)) in table:
                for role in _FIELDS.keys() - self.source_roles:
                    table.set(photo, {role: table.get(photo, role) or table.get(old, role)})
        for photo, sighting in self.journal.sightings.items():
            if sighting.moved and photo in table and photo not in source:
                table.set(photo, {STATE: MOVED})
        if followed := [
            f"{each.path} to {table.get(photo, 'path')}" for photo, each in moves.items() if each.cells.label
        ]:
            self.notices["moved"] = f"Labels followed their photos, from {listed(followed, 3)}."

    def change(
        self,
        cells: Mapping[str, Cells],
        step: str = "",
        given: Mapping[str, str] | None = None,
        left: Sequence[Sighting] = (),
        classes: Mapping[str, bool | None] | None = None,
    ) -> None:
        """Set the cells of photos, in the journal first. One line holds it all, so a kill leaves no half."""
        changes = [
            Change(number, self.table.get(photo, "path"), self.table.cells(photo), after)
            for number, (photo, after) in enumerate(cells.items(), self.highest + 1)
        ]
        sightings = self._sightings(cells, given or {photo: self.given(photo) for photo in cells})
        self.journal.add(changes=changes, step=step, sightings=[*left, *sightings], classes=classes)
        self.highest += len(changes)
        for photo, change in zip(cells, changes, strict=True):
            self._set(photo, change.after, change.number)

    def given(self, photo: str) -> str:
        return self.journal.sightings[photo].given if photo in self.journal.sightings else ""

    def keeps(self, photo: str) -> bool:
        """Whether a row counts though the source does not list its photo, as those of `--unlabelled` do."""
        is_inside = Path(photo).is_relative_to(self._real_folder(self.source.absolute()))
        is_copy = photo in self.table and self.table.get(photo, "label") == self.given(photo) != ""
        return self.is_own_source or not (is_inside or is_copy)

    def is_typed(self, photo: str) -> bool:
        """Whether it has a label that was not given on the page."""
        answer, label = self.journal.changes.get(self.table.number(photo)), self.table.get(photo, "label")
        return bool(label) and (answer is None or label != answer.after.label or label == self.given(photo))

    def _restore(self) -> None:
        """A spreadsheet saves the copy that it opened, without the answers given since."""
        table, journal, restored, disputed = self.table, self.journal, 0, []
        deleted: list[str] = []
        has_rows = any(table)
        for photo, latest in journal.latest.items():
            if photo not in table:
                # A copy that is younger than the row lacks it because the user deleted it.
                if has_rows and not self.age <= journal.added.get(photo, -1) < latest.number:
                    deleted += [latest.path] if latest.after.label and stamp_of(photo) else []
                    continue
                table.add(latest.path)
            if (number := table.number(photo)) >= latest.number:
                continue
            label = table.get(photo, "label")
            if label in ("", latest.after.label) or journal.first_held(photo, number, label) < latest.number:
                restored += label != latest.after.label
                self._set(photo, latest.after, latest.number)
            else:
                disputed.append(f"{latest.path} ({latest.after.label or 'no label'} on the page)")
                self._set(photo, latest.after._replace(label=label), latest.number)
        if restored:
            self.notices["restored"] = (
                f"{self.path.name} lacked {counted(restored, 'answer')}, which came back from "
                f"{journal.path.name}."
            )
        if disputed:
            self.notices["disputed"] = (
                f"Changed both on the page and in {self.path.name}, whose labels were kept: "
                f"{listed(disputed, 5)}."
            )
        if deleted:
            self.notices["deleted"] = (
                f"Rows were deleted from {self.path.name}, and their answers with them: {listed(deleted, 5)}."
            )
        self._lapse()

    def _lapse(self) -> None:
        """A state belongs to the label that it came with. A class renamed in all its rows stays new."""
        table = self.table
        labels = {table.get(photo, "label") for photo in table}
        for photo in self.journal.latest:
            if photo in table and (answer := self.journal.changes.get(table.number(photo))):
                label, _, state = table.cells(photo)
                if label != answer.after.label and state != MOVED:
                    is_new = NEW_CLASS in state and label and answer.after.label not in labels
                    table.set(photo, {STATE: NEW_CLASS if is_new else ""})

    def _add_rows(self, source: Source) -> None:
        table, journal = self.table, self.journal
        new = {photo: relative_path(photo, self._real_folder("")) for photo in source if photo not in table}
        if not table.is_new:
            journal.add(added=[(path, self.highest) for path in new.values()])
        for photo, path in new.items():
            table.add(path)
            self._set(photo, _cells_of(source[photo]), journal.number(photo))
        self._note_rows(table, list(new))
        for role, field in _FIELDS.items():
            photos = new if role in table.columns else () if role in table.header else source
            for photo in photos:
                table.set(photo, {role: getattr(source[photo], field) or ""})

    def _nearby(self) -> list[str]:
        """Where the source is a table: the images in the folder that holds all of its photos."""
        with suppress(LabelwarpError, ValueError):  # no images there, or photos on several drives
            root = Path(os.path.commonpath([Path(photo).parent for photo in self.table]))
            if not self.source.is_dir() and root.is_relative_to(self._real_folder("")):
                return [self.key_of(file) for files in images_by_folder(root, []).values() for file in files]
        return []

    def _merged(
        self, photo: str, entry: Entry[Path], moved: Sighting | None, left: Collection[object]
    ) -> Cells:
        """The cells that a photo should have. `left` has the path and the content of each that has moved."""
        cells, last, given = self.table.cells(photo), self.journal.sightings.get(photo), entry.label or ""
        if moved and cells.label in ("", given, last and last.cells.label):
            is_copy = moved.cells.label == moved.given
            is_withdrawn = Roles(self.options.treat).of(Path(photo).parent.name) == UNLABELLED
            return moved.cells._replace(label=given) if is_copy and (given or is_withdrawn) else moved.cells
        if last and (last.moved or (last.path, last.content) in left) and cells.label == last.cells.label:
            return _cells_of(entry)  # another photo has taken the path
        # A row that is a mere copy follows its source. Only a table can say that a label is withdrawn.
        is_stale_copy = cells.label == self.given(photo) != given and not self._is_inherited
        if is_stale_copy and (given or self.source.is_file()):
            return _cells_of(entry._replace(picked=entry.picked or cells.picked))
        return cells

    def _sightings(self, changed: Mapping[str, Cells], given: Mapping[str, str]) -> list[Sighting]:
        """What is new about the photos in `given`. Only the page pays for their digests."""
        found = []
        for photo, label in given.items() if self.journal.writable else ():
            cells, last = changed.get(photo) or self.table.cells(photo), self.journal.sightings.get(photo)
            if (last or label or any(cells)) and (content := content_of(photo, last and last.content)):
                found.append(Sighting(self.table.get(photo, "path"), content, cells, label))
        return [each for each in found if each != self.journal.sightings.get(self.key(each.path))]

    def _note_rows(self, table: EditableTable, photos: Sequence[str]) -> None:
        """Journal the labels that are new in the file, so that an old copy with them is known as old."""
        rows = ((photo, table.number(photo), table.get(photo, "label")) for photo in photos)
        new = (row for row in rows if row[2] and self.journal.first_held(*row) > self.highest)
        if self.journal.writable:
            self.journal.add(rows=[(table.get(photo, "path"), *rest) for photo, *rest in new])

    def _set(self, photo: str, cells: Cells, number: int) -> None:
        label, picked, state = cells
        self.table.set(photo, {"label": label, PICKED: picked, STATE: state, ANSWER: str(number or "")})


def _cells_of(entry: Entry[Path]) -> Cells:
    return Cells(entry.label or "", entry.picked or "", entry.state if entry.state in MARKS[STATE] else "")
