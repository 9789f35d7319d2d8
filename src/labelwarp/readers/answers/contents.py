"""What a file holds, found with as little reading as possible."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from labelwarp.images.digest import content_digest


class Content(NamedTuple):
    """A file's digest. While the other fields stay the same, it is not read again."""

    digest: str
    size: int
    modified: int
    inode: int


def stamp_of(file: str | Path) -> tuple[int, int, int] | None:
    """The size, the time of modification and the inode. None if the file is not there."""
    try:
        status = os.stat(file)  # noqa: PTH116 (several times faster, on many files)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def content_of(file: str, known: Content | None = None) -> Content | None:
    if (stamp := stamp_of(file)) is None:
        return None
    return known if known and known[1:] == stamp else Content(_digest(file, stamp), *stamp)


def short(digest: bytes) -> str:
    return digest[:12].hex()


def has_content(file: str, content: Content) -> bool:
    found = content_of(file, content)
    return found is not None and found.digest == content.digest


@lru_cache(maxsize=2**18)
def _digest(file: str, stamp: tuple[int, int, int]) -> str:
    return short(content_digest(Path(file)))
