"""Merges a table of answers with its journal and with the photos as they are now.

The page writes the outcome back. Every other command works out the same in memory, and writes nothing.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from labelwarp.cells import relative_path
from labelwarp.errors import LabelwarpError, counted, listed
from labelwarp.readers.answers.journal import Cells, Change, Journal, Sighting, journal_path
from labelwarp.readers.answers.moves import content_of, find_moves, has_content, stamp_of
from labelwarp.readers.answers.table import Table
from labelwarp.readers.answers.version1 import migrate
from labelwarp.readers.find import images_by_folder
from labelwarp.readers.marks import ANSWER, MARKS, MOVED, NEW_CLASS, PICKED, STATE
from labelwarp.readers.options import INFERRED, ReadOptions
from labelwarp.readers.roles import Entry

Source = Mapping[str, Entry[Path]]
"""By key, the photos as their folders or their own table give them."""

_COLUMNS = ("path_column", "label_column", "split_column", "group_column")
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
        self.options = replace(options, treat=treat)
        if not self.is_own_source:
            self.options = ReadOptions(encoding=options.encoding, treat=treat)
        self.notices: dict[str, str] = {}
        self.highest = max(self.journal.changes, default=0)
        self.read_table()

    def key(self, cell: str) -> str:
        folder, slash, name = cell.replace("\\", "/").rpartition("/")
        return os.path.join(self._real_folder(folder + slash), name)  # noqa: PTH118 (several times faster)

    def key_of(self, image: object) -> str:
        folder, name = os.path.split(str(image))
        return os.path.join(self._real_folder(os.path.join(os.getcwd(), folder)), name)  # noqa: PTH109, PTH118

    def read_table(self) -> None:
        """Read the file, and put back the answers that it lacks."""
        hints = {name: getattr(self.source_options, name) for name in _COLUMNS}
        hints["label_column"] = self.journal.label_column or hints["label_column"]
        table = Table(self.path, self.key, self.options, hints)
        migrate(table, self.journal)
        self._note_rows(table, list(table))
        self.table, self.age = table, max(map(table.number, table), default=0)
        """`age` is the highest number in the file."""
        self.highest = max(self.highest, self.age)
        self._restore()

    def merge(self, source: Source) -> None:
        """Give each photo a row, let labels follow moved photos, and take over the source's new labels."""
        listed_here = {photo: Entry(Path(photo), self.given(photo)) for photo in self.table}
        source = {photo: entry for photo, entry in (listed_here | dict(source)).items() if stamp_of(photo)}
        moves = self._moves(source)
        source |= {photo: Entry(Path(photo)) for photo in moves if photo not in source}
        self._add_rows(source)
        given = {photo: entry.label or "" for photo, entry in source.items()}
        left = {(each.path, each.content) for each in moves.values()}
        changes = {
            photo: self._merged(photo, entry, moves.get(photo), left) for photo, entry in source.items()
        }
        self.change(
            {photo: cells for photo, cells in changes.items() if cells != self.table.cells(photo)},
            given=given,
            left=[sighting._replace(moved=True) for sighting in moves.values()],
        )
        table = self.table
        for photo, sighting in moves.items():
            for role in ("split", "group") if (old := self.key(sighting.path)) in table else ():
                table.set(photo, {role: table.get(photo, role) or table.get(old, role)})
        for photo, sighting in self.journal.sightings.items():
            if sighting.moved and photo in table and photo not in source:
                table.set(photo, {STATE: MOVED})

    def change(
        self,
        cells: Mapping[str, Cells],
        step: str = "",
        given: Mapping[str, str] | None = None,
        left: Sequence[Sighting] = (),
    ) -> None:
        """Set the cells of photos, in the journal first. One line holds it all, so a kill leaves no half."""
        changes = [
            Change(number, self.table.get(photo, "path"), self.table.cells(photo), after)
            for number, (photo, after) in enumerate(cells.items(), self.highest + 1)
        ]
        sightings = self._sightings(cells, given or {photo: self.given(photo) for photo in cells})
        self.journal.add(changes=changes, step=step, sightings=[*left, *sightings])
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
        for photo, latest in journal.latest.items():
            if photo not in table:
                added = journal.added.get(photo, -1)
                if self.path.exists() and not self.age <= added < latest.number:
                    continue  # the copy is younger than the row, so the user deleted it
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
        if self.path.exists():
            journal.add(added=[(path, self.highest) for path in new.values()])
        for photo, path in new.items():
            table.add(path)
            self._set(photo, _cells_of(source[photo]), journal.number(photo))
        self._note_rows(table, list(new))
        for role, field in (("split", "part"), ("group", "group")):
            photos = new if role in table.columns else () if role in table.header else source
            for photo in photos:
                table.set(photo, {role: getattr(source[photo], field) or ""})

    def _moves(self, source: Source) -> dict[str, Sighting]:
        """For each photo that has moved, its sighting at the old path, with that row's cells."""
        table, lost, settled = self.table, [], set()
        for (photo, _), sighting in self.journal.by_content.items():
            if sighting.moved:
                continue
            if has_content(photo, sighting.content):
                if photo in table and table.cells(photo)[::2] != (sighting.given, ""):  # no mere copy
                    settled.add(photo)
            elif photo in table and photo not in source and sighting == self.journal.sightings[photo]:
                lost.append(sighting._replace(cells=table.cells(photo)))
            else:
                lost.append(sighting)
        photos = dict.fromkeys([*source, *(self._nearby() if lost else ())])
        found = find_moves([each[:2] for each in lost], (photo for photo in photos if photo not in settled))
        return {photo: lost[position] for photo, position in found.items()}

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
            return moved.cells._replace(label=given) if is_copy and given else moved.cells
        if last and (last.moved or last[:2] in left) and cells.label == last.cells.label:
            return _cells_of(entry)  # another photo has taken the path
        # A row that is a mere copy follows its source. Only a table can say that a label is withdrawn.
        if cells.label == self.given(photo) != given and (given or self.source.is_file()):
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

    def _note_rows(self, table: Table, photos: Sequence[str]) -> None:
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
