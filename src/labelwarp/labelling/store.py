"""Keeps the table of answers right on the disk, while a spreadsheet may be saving it too."""

import threading
import time
from collections.abc import Mapping
from pathlib import Path

from labelwarp.errors import LabelwarpError
from labelwarp.files import atomic_path
from labelwarp.readers.answers.contents import stamp_of
from labelwarp.readers.answers.journal import Cells
from labelwarp.readers.answers.store import READING, LabelStore, Source
from labelwarp.readers.answers.table import OURS
from labelwarp.readers.options import ReadOptions

_SETTLING = 0.2  # seconds for which a file must stay the same, to count as completely saved


class LiveStore(LabelStore):
    """The page's store. An answer is safe once it is in the journal, even if the table cannot take it yet."""

    def __init__(self, path: Path, source: Path, options: ReadOptions) -> None:
        self.lock = threading.RLock()
        self._stamp = self._settled = stamp_of(path)
        super().__init__(path, source, options, writable=True)
        self.version = 0
        """Grows with every change of the labels or the photos, whoever made it."""
        self.trouble: str | None = None
        """Why the file lacks answers that the journal has."""
        self._photos: Source = {}
        self._written = self.age

    @property
    def unwritten(self) -> int:
        """How many photos have an answer that the file lacks."""
        return sum(change.number > self._written for change in self.journal.latest.values())

    def record_source(self) -> None:
        """Tell later commands which folder or table the answers belong to, and how it was read."""
        reading = {name: value for name in READING if (value := getattr(self.source_options, name))}
        source = {self.source_name: reading}
        self.table.add_column("label")
        heading = self.table.heading("label")
        if self.journal.sources | source != self.journal.sources or heading != self.journal.label_column:
            self.journal.add(sources=source, label_column=heading)

    def take_photos(self, photos: Source) -> None:
        self.sync()  # first what a spreadsheet has saved
        self._photos = photos
        self._merge()
        self.sync()

    def answer(
        self, step: str, answers: Mapping[str, Cells], classes: Mapping[str, bool | None] | None = None
    ) -> None:
        """`step` is the id of the page's request. `classes` updates the journal's, and None forgets one."""
        self.change(answers, step, classes=classes)
        self.version += 1
        self.sync()

    def revert(self, step: str, reverted: str) -> None:
        """Take back the answers of a step, but not for a photo that has been changed again since."""
        changes = {self.journal.photo_of(change): change for change in self.journal.steps.get(reverted, ())}
        earlier = {
            photo: change.before
            for photo, change in changes.items()
            if photo and photo in self.table and self.table.cells(photo) == change.after
        }
        self.answer(step, earlier, self.journal.classes_before.get(reverted))

    def sync(self) -> None:
        """Take in what others saved, then write what the file lacks. An unreadable file is left alone."""
        try:
            if stamp_of(self.path) != self._stamp:
                self._reload()
            if self.table.is_changed:
                self._write()
            self.trouble = None
        except LabelwarpError as error:
            self.trouble = str(error)
        except OSError as error:  # on Windows, while Excel has it open
            file = error.filename or self.path
            self.trouble = f"{file} cannot be written ({error.strerror}). Close it in other programs."

    def _merge(self) -> None:
        self.merge(self._photos)
        for role in OURS:
            self.table.add_column(role)
        self.version += 1

    def _reload(self) -> None:
        while self._settled != (stamp := stamp_of(self.path)):
            self._settled = stamp
            time.sleep(_SETTLING)
        if stamp is None:
            self.table.is_changed = True
        elif not stamp[0]:  # another program may still be saving it
            raise LabelwarpError(f"{self.path} is empty. If you delete it, it is written again.")
        else:
            self.read_table()
            self._written = self.age
            self._merge()
        self._stamp = stamp

    def _write(self) -> None:
        with atomic_path(self.path) as partial:
            partial.write_bytes(self.table.as_bytes())
            if stamp_of(self.path) != self._stamp:  # the next `sync` takes that in
                raise LabelwarpError(f"Another program is saving {self.path}.")
            stamp = stamp_of(partial)
        self._stamp, self._written = stamp, self.highest
        self.table.is_changed = self.table.is_new = False
