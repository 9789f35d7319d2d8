"""The one error that users see, and the pieces of its messages."""

import difflib
import errno
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Controls, line separators, overrides of the writing direction, and bytes of a file name that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# How torch, ONNX Runtime and C++ say it. None of them raises MemoryError.
_NO_MEMORY = re.compile("out of memory|(can't|cannot|failed to) allocate memory|bad_alloc", re.IGNORECASE)


class LabelwarpError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class NewerFormatError(LabelwarpError):
    """A later release wrote the file, so it is not damaged and must not be replaced."""


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """Show our notes, and end with a message, not a traceback, on a fault that the user can mend."""
    log = logging.getLogger("labelwarp")
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        sys.exit(1)
    except Exception as error:
        if (message := _explanation(error)) is None:
            raise
        sys.exit("error: " + "\n".join(map(printable, message.split("\n"))))


def _explanation(error: Exception) -> str | None:
    """None for a fault of ours, whose traceback is worth reporting."""
    if isinstance(error, LabelwarpError):
        return str(error)
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return "There is too little memory. Close other programs, or use fewer images or a smaller model."
    if not isinstance(error, OSError):
        return None
    # Copying a folder gathers its errors as text.
    if full := next(
        (code for code in NO_ROOM if error.errno == code or f"[Errno {code}]" in str(error)), None
    ):
        return no_room(error.filename2 or error.filename or "a file", full)
    return f"{error.filename}: {error.strerror}." if error.filename and error.strerror else str(error)


def no_room(file: object, code: int) -> str:
    return f"Could not write {file}: {os.strerror(code)}. Free some space and rerun."


@contextmanager
def about(file: object) -> Iterator[None]:
    """Put the file's name before the messages that lack it."""
    try:
        yield
    except LabelwarpError as error:
        if re.search(rf"(^|\s){re.escape(str(file))}[\s:]", str(error)):
            raise
        raise type(error)(f"{file}: {error}") from None


def printable(text: str) -> str:
    r"""`text` with whatever could steer a terminal spelled out, as in `\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, thing: str, things: str | None = None) -> str:
    """`1 image`, `1,200 images`."""
    return f"{count:,} {thing if count == 1 else things or thing + 's'}"


def listed(items: Iterable[object], most: int = 10) -> str:
    """`a, b, c and 4 more`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """` Did you mean 'x'?`, or nothing when no known name is close."""
    close = difflib.get_close_matches(name, list(known), n=3)
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""


def choose(table: Mapping[str, T], name: str, what: str) -> T:
    """Look a user's choice up in a table of named options."""
    if name not in table:
        raise LabelwarpError(
            f"Unknown {what} {name!r}.{suggestion(name, table)} Choices: {', '.join(table)}."
        )
    return table[name]


def require_at_most(found: int, most: int, what: str, remedy: str) -> None:
    if found > most:
        raise LabelwarpError(f"Too many {what}: the limit is {most:,}. {remedy}")


def require_known_version(found: object, newest: int, what: str) -> None:
    """Refuse a stored file that is not ours, or that a later release wrote."""
    if not isinstance(found, int):
        raise LabelwarpError(f"{what} has no format version, so labelwarp did not write it.")
    if found > newest:
        raise NewerFormatError(
            f"{what} has format version {found}, and this labelwarp reads up to {newest}. Upgrade labelwarp."
        )
