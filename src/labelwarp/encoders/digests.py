"""The digests of many images. A file that has not changed is not read again."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from labelwarp.encoders.cache import Namespace
from labelwarp.images.decode import Source
from labelwarp.images.digest import content_digest, unreadable_digest
from labelwarp.threads import thread_map

_COARSEST_CLOCK = 2.0  # seconds, on FAT: a younger file could change again and keep its times
_AT_ONCE, _READERS = 2000, 4


def content_digests(images: Sequence[Source]) -> list[bytes]:
    stamps = [_stamp(image) if isinstance(image, Path) else None for image in images]
    namespace = Namespace({"holds": "digests"}, "")
    known = namespace.find([stamp for stamp in stamps if stamp])

    def digests(start: int) -> list[bytes]:
        found, fresh = [], {}
        for image, stamp in zip(
            images[start : start + _AT_ONCE], stamps[start : start + _AT_ONCE], strict=True
        ):
            found.append(known[stamp].tobytes() if stamp in known else content_digest(image))
            if stamp and stamp not in known and found[-1] != unreadable_digest(image):
                fresh[stamp] = np.frombuffer(found[-1], np.uint8)
        if fresh:
            namespace.add_if_possible(fresh)
        return found

    parts = list(thread_map(digests, range(0, len(images), _AT_ONCE), _READERS))
    with suppress(OSError):
        namespace.merge_small_files()
    return [digest for part in parts for digest in part]


def _stamp(file: Path) -> bytes | None:
    """Hash the facts that change with a file's content. A program can set mtime back, but not ctime."""
    try:
        status = file.stat()
    except OSError:
        return None
    if time.time() - max(status.st_mtime, status.st_ctime) < _COARSEST_CLOCK:
        return None
    facts = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(repr(facts).encode() + bytes(file.absolute())).digest()
