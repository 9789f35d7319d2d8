"""Atomic writing: a reader finds the old file or the whole new one, never a part."""

import json
import os
import platform
import shutil
import sys
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from labelwarp.errors import NO_ROOM, LabelwarpError, no_room, require_known_version

METADATA_KEY = "labelwarp"
"""Under which our safetensors files hold their JSON."""

_LONGEST_WRITE = 7 * 24 * 3600  # seconds


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    As an ordinary write would, this keeps the file's mode and goes through a symbolic link.
    """
    target = Path(os.path.realpath(path)) if path.is_symlink() else path
    partial = target.with_name(f".{target.stem[:50]}.{_node()}{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _claimed(partial):
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(OSError):  # a new file, or a disk without modes
                shutil.copymode(target, partial)
            partial.replace(target)
    except OSError as error:
        if error.errno is not None and error.errno in NO_ROOM:
            raise LabelwarpError(no_room(path, error.errno)) from None
        if str(error.filename).startswith(str(partial)):
            raise type(error)(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def read_tensors(path: Path, framework: str, newest: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """Read one of our safetensors files, of a format version up to `newest`: its tensors and its JSON."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework) as stored:
            metadata = json.loads((stored.metadata() or {}).get(METADATA_KEY, "{}"))
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (SafetensorError, ValueError) as error:
        raise LabelwarpError(f"{path} is damaged ({error}). Delete it and rerun.") from None
    require_known_version(metadata.get("format_version"), newest, str(path))
    return tensors, metadata


@contextmanager
def _claimed(partial: Path) -> Iterator[None]:
    """Mark `partial` as alive while it is written, and remove its neighbours whose writers were killed.

    The lock is on a file of its own, since SMB refuses writes to a file that another descriptor has locked.
    """
    if sys.platform == "win32":
        yield
        return
    import fcntl

    for other in partial.parent.glob(f".*.{'[0-9a-f]' * 16}.partial*.lock"):
        with suppress(OSError), other.open("rb+") as leftover:
            # Where locks are local to a node, a free one says nothing about another node's writer.
            if f".{_node()}" in other.name or time.time() - other.stat().st_mtime > _LONGEST_WRITE:
                fcntl.flock(leftover, fcntl.LOCK_EX | fcntl.LOCK_NB)
                other.with_suffix("").unlink(missing_ok=True)
                other.unlink()
    lock = partial.with_name(f"{partial.name}.lock")
    while True:
        with lock.open("wb") as claim:
            with suppress(OSError):  # where there are no locks, nothing is removed either
                fcntl.flock(claim, fcntl.LOCK_EX)
            if lock.exists():  # another writer may have removed it just before it was locked
                try:
                    yield
                finally:
                    lock.unlink(missing_ok=True)
                return


def _node() -> str:
    return f"{zlib.crc32(os.fsencode(platform.node())):08x}"
