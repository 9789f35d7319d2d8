"""The one error that users see, and the pieces of its messages."""

import difflib
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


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
    except (LabelwarpError, OSError) as error:
        sys.exit(f"error: {error}")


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


def require_known_version(found: object, newest: int, what: str) -> None:
    """Refuse a stored file that is not ours, or that a later release wrote."""
    if not isinstance(found, int):
        raise LabelwarpError(f"{what} has no format version, so labelwarp did not write it.")
    if found > newest:
        raise NewerFormatError(
            f"{what} has format version {found}, and this labelwarp reads up to {newest}. Upgrade labelwarp."
        )
