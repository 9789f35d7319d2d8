"""The slow work behind the page: noticing changes, embedding, refitting, assessing and exporting."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from labelwarp.advice.several import adviser_of
from labelwarp.errors import LabelwarpError
from labelwarp.labelling.job import Job
from labelwarp.labelling.progress import Progress, progress_of
from labelwarp.labelling.store import LiveStore
from labelwarp.labelling.view import Json, View
from labelwarp.model_file.saving import report_path
from labelwarp.readers.answers.contents import stamp_of
from labelwarp.report.summary import summary_lines
from labelwarp.steps.embedding import embed_dataset

log = logging.getLogger(__name__)

_SCAN = 1.0  # seconds between two looks at the folders, at least
_SCANNING = 0.05  # the share of the time that those may take


class Learner:
    """Each result replaces the last one whole, so a request never waits for a lock here."""

    def __init__(self, job: Job, key_of: Callable[[object], str]) -> None:
        self.job, self._key_of = job, key_of
        self.view: View | None = None
        self.version = -1
        """Of the store, when `view` was fitted."""
        self.progress: Progress | None = None
        self.assessed_version = -1
        self.embedding = 0, 0
        self.export: Json = {"state": "idle", "lines": []}
        self.troubles: dict[str, str] = {}

    def refit(self, version: int, asked: Collection[str]) -> None:
        """A failure ends the command at first. Later the page shows it, and the last model stays."""
        if self.view is None:
            self._fit(asked)
        else:
            with self.shown_if_failing("The model cannot be refitted"):
                self._fit(asked)
        self.version = version

    def assess(self) -> None:
        version, view, start = self.version, self.view, time.monotonic()
        if view is None or version == self.assessed_version:
            return
        with self.shown_if_failing("The model cannot be assessed"):
            self.progress = progress_of(view)
        self.assessed_version = version
        time.sleep(time.monotonic() - start)  # leaves the processor to the refits half of the time

    def start_export(self) -> None:
        self.export = {"state": "running", "lines": []}
        in_background(self._export)

    def _fit(self, asked: Collection[str]) -> None:
        job = self.job
        embedded = embed_dataset(job.read(), job.options, job.reading.skip_damaged, self._note_progress)
        adviser = adviser_of(embedded, job.options.seed)
        self.view = View(adviser, self._key_of, asked, nested_labels=not job.known.get("taxonomy"))

    def _note_progress(self, done: int, count: int) -> None:
        self.embedding = done, count

    def _export(self) -> None:
        outcome: Json = {"state": "idle", "lines": []}
        with self.shown_if_failing("The model was not written"):
            findings, model = self.job.export(), self.job.model.absolute()
            lines = [f"Wrote {model} and its report, {report_path(model)}.", *summary_lines(findings)]
            outcome = {"state": "done", "lines": lines}
        self.export = outcome

    @contextmanager
    def shown_if_failing(self, failure: str) -> Iterator[None]:
        try:
            yield
            self.troubles.pop(failure, None)
        except (LabelwarpError, OSError) as error:
            self.troubles[failure] = f"{failure}. {error}"
        except Exception as error:  # a fault of ours must not end the labelling
            log.exception(failure)
            self.troubles[failure] = f"{failure}: {error!r}. The terminal has the details."


class Watcher:
    """Notices changes of the table and of the photos, and has the model refitted.

    `asked` gives the ids of the photos that are about to get an answer.
    """

    def __init__(self, store: LiveStore, learner: Learner, asked: Callable[[], Collection[str]]) -> None:
        self._store, self._learner, self._asked = store, learner, asked
        self._files: object = None
        self._next_scan = 0.0

    def step(self) -> None:
        store, learner = self._store, self._learner
        if (start := time.monotonic()) >= self._next_scan:
            self.scan()
            self._next_scan = start + max(_SCAN, (time.monotonic() - start) / _SCANNING)
        with store.lock:
            with learner.shown_if_failing("The table cannot be kept up to date"):
                store.sync()
                point = learner.progress and learner.progress.point
                if point and point not in store.journal.points:
                    store.journal.add(point=point)
            version, asked = store.version, self._asked()
        if version != learner.version:
            learner.refit(version, asked)

    def scan(self) -> None:
        """Look for photos that were added, changed, moved or deleted."""
        store, earlier, self._files = self._store, self._files, None  # after a failure, all is new
        with self._learner.shown_if_failing("The photos cannot be listed"):
            photos = self._learner.job.photos(store)
            files = {photo: (stamp_of(photo), photos.get(photo)) for photo in {*photos, *store.table}}
            if files != earlier:
                with store.lock:
                    store.take_photos(photos)
            self._files = files


def in_background(work: Callable[[], object]) -> None:
    threading.Thread(target=work, daemon=True).start()
