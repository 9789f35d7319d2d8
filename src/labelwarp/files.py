"""Atomic writing: a reader finds the old file or the whole new one, never a part."""

import errno
import json
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError

_PARTIAL = f".*.{'[0-9a-f]' * 8}.partial*"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    partial = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _claimed(partial):
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            partial.replace(path)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise LabelwarpError(
            f"Could not write {path}: {error.strerror}. Free some space and rerun."
        ) from None
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


@contextmanager
def _claimed(partial: Path) -> Iterator[None]:
    """Lock `partial` while it is written, and remove its neighbours whose writers were killed."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    for other in partial.parent.glob(_PARTIAL):
        with suppress(OSError), other.open("rb+") as leftover:
            fcntl.flock(leftover, fcntl.LOCK_EX | fcntl.LOCK_NB)
            other.unlink()
    while True:
        with partial.open("wb") as claim:
            with suppress(OSError):  # where there are no locks, nothing is removed either
                fcntl.flock(claim, fcntl.LOCK_EX)
            if partial.exists():  # another writer may have removed it just before the lock
                yield
                return
