"""A lock between processes that says when it makes the user wait."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)


@contextmanager
def exclusive(path: Path, activity: str) -> Iterator[None]:
    """Hold the lock file `path`. The system releases it if the process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        held = lock.acquire(timeout=2)
    except Timeout:
        log.info("Waiting for another process that is %s.", activity)
        held = lock.acquire()
    with held:
        yield
