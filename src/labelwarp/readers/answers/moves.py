"""Finding photos that were renamed or moved, by their content."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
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


def find_moves(lost: Sequence[tuple[str, Content]], files: Iterable[str]) -> dict[str, int]:
    """For each of `files` with the content of a `lost` file, that one's position. A namesake comes first."""
    sizes, waiting, moves = {content.size for _, content in lost}, defaultdict(list), {}
    for position, (_, content) in enumerate(lost):
        waiting[content.digest].append(position)
    for file in files if lost else ():
        if (stamp := stamp_of(file)) and stamp[0] in sizes and (same := waiting[_digest(file, stamp)]):
            same.sort(key=lambda position: Path(lost[position][0]).name == Path(file).name)
            moves[file] = same.pop()
    return moves


@lru_cache(maxsize=2**18)
def _digest(file: str, stamp: tuple[int, int, int]) -> str:
    return short(content_digest(Path(file)))
