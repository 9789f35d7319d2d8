"""Notices changes of the table and of the photos, and has the model refitted."""

import time
from collections.abc import Callable, Collection

from labelwarp.labelling.learner import Learner
from labelwarp.labelling.store import LiveStore
from labelwarp.readers.answers.contents import stamp_of

_SCAN = 1.0  # seconds between two looks at the folders, at least
_SCANNING = 0.05  # the share of the time that those may take


class Watcher:
    """`asked` gives the ids of the photos that are about to get an answer."""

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
                if (
                    point := learner.progress and learner.progress.point
                ) and point not in store.journal.points:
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
