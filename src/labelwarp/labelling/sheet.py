"""`labels.csv`, kept right while a spreadsheet may be editing it too."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from labelwarp.errors import LabelwarpError, counted, listed
from labelwarp.files import write_bytes
from labelwarp.labelling.journal import Cells, Change, Journal
from labelwarp.labelling.table import ANSWER, Table

_SETTLING = 0.2  # seconds for which a file must stay the same, to count as completely saved


class Sheet:
    """The file is the truth. The journal adds only the answers that are newer than all of the file's."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self._encoding = path, encoding
        self.journal = Journal(path.with_name(f".{path.name}.journal"))
        self.table = (
            Table.read(path, encoding) if path.exists() else Table(path.parent, ["path"], {"path": 0})
        )
        self.version = 0
        """Grows with every change, whoever made it."""
        self.notices: list[str] = []
        self.trouble: str | None = None
        """Why the file lacks answers that the journal has."""
        self._seen, self._is_saved = self._signature(), True
        self._latest = max([self.table.latest_answer, *self.journal.changes])
        self._restore()
        self.sync()

    def add_photos(self, rows: Iterable[Mapping[str, str]]) -> None:
        """Those that the table lacks."""
        for row in rows:
            if self.table.photo_key(row["path"]) not in self.table:
                self.table.add(row)
                self._is_saved = False
        self._restore()
        self.sync()

    def answer(self, answers: Mapping[str, Cells]) -> list[int]:
        """The answers' numbers. They are safe on disk when this returns."""
        changes = [
            Change(number, self.table.get(photo, "path"), self.table.cells(photo), cells)
            for number, (photo, cells) in enumerate(answers.items(), self._latest + 1)
        ]
        self.journal.add_changes(changes)
        self._latest += len(changes)
        for change in changes:
            self._apply(change, change.after)
        self.sync()
        return [change.number for change in changes]

    def undo(self, numbers: Iterable[int]) -> list[str]:
        """The photos whose answers were taken back. One that was answered again since is left alone."""
        changes = (self.journal.changes[number] for number in numbers if number in self.journal.changes)
        earlier = {
            photo: change.before
            for change in changes
            if (photo := self.table.photo_key(change.path)) in self.table
            and self.table.cells(photo) == change.after
        }
        self.answer(earlier)
        return list(earlier)

    def sync(self) -> None:
        """Take in what others saved, then write what the file lacks. An unreadable file is left alone."""
        try:
            if self._signature() != self._seen:
                self._reload()
            if not self._is_saved:
                write_bytes(self.path, self.table.as_bytes())
                self._seen, self._is_saved = self._signature(), True
            self.trouble = None
        except LabelwarpError as error:
            self.trouble = str(error)
        except OSError as error:  # on Windows, while Excel has it open
            self.trouble = f"{self.path} cannot be written ({error.strerror}). Close it in other programs."

    def _reload(self) -> None:
        signature = self._seen
        while signature != (signature := self._signature()):
            time.sleep(_SETTLING)
        if signature is not None:
            self.table = Table.read(self.path, self._encoding)
        self._seen, self._is_saved = signature, signature is not None
        self._latest = max(self._latest, self.table.latest_answer)
        self.version += 1
        self._restore()

    def _restore(self) -> None:
        """A spreadsheet saves the copy that it opened, without the answers given since."""
        age, restored, disputed = self.table.latest_answer, set(), {}
        for change in (change for number, change in self.journal.changes.items() if number > age):
            if (photo := self.table.photo_key(change.path)) not in self.table:
                continue
            found = self.table.cells(photo)
            if found.label in (change.before.label, change.after.label) and photo not in disputed:
                self._apply(change, change.after)
                restored.add(photo)
            else:
                self._apply(change, found._replace(picked=change.after.picked))
                disputed[photo] = f"{change.path} ({change.after.label or 'no label'} on the page)"
        if restored:
            self.notices.append(
                f"{self.path.name} lacked {counted(len(restored), 'answer')}, which came back from "
                f"{self.journal.path.name}."
            )
        if disputed:
            self.notices.append(
                f"Changed both on the page and in {self.path.name}, whose labels were kept: "
                f"{listed(disputed.values(), 5)}."
            )

    def _apply(self, change: Change, cells: Cells) -> None:
        self.table.set(self.table.photo_key(change.path), {**cells._asdict(), ANSWER: str(change.number)})
        self.version, self._is_saved = self.version + 1, False

    def _signature(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
