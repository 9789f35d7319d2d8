"""Progress of a slow step: a bar on a screen, and a few plain lines in a log file."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 60
_LINE = "{desc}: {n_fmt} of {total_fmt}{unit} [{elapsed}<{remaining}{postfix}]"


class _Log:
    """Standard error, with each drawing of a bar as a line of its own."""

    def write(self, drawing: str) -> None:
        if line := drawing.strip():
            print(line, file=sys.stderr, flush=True)


def progress_bar(
    title: str,
    items: Iterable[Any] | None = None,
    total: int | None = None,
    unit: str = "images",
    **options: Any,
) -> tqdm:
    """Show progress on standard error. Iterate over the result, or use it in `with` and call `update`.

    The `title` says what the step is for. `options` are tqdm's: with `delay=2`, a quick step shows nothing.
    """
    if sys.stderr and not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        # With `position`, a bar inside another moves no cursor. With `miniters`, tqdm adds no drawings.
        options |= {"file": _Log(), "bar_format": _LINE, "position": 0, "miniters": 1}
        options |= {"mininterval": _SECONDS_BETWEEN_LINES}
    return tqdm(
        items, title, total, unit=f" {unit}", **{"mininterval": 1, "disable": not sys.stderr} | options
    )
