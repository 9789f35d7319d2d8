"""A benchmark's table, with the draws behind its cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from labelwarp.files import read_json, write_json
from labelwarp.project.tools import current_commit

DRAWS = range(5)
_FINISHED = Path(".cache/benchmarks")


@dataclass
class Measured:
    method: str
    header: Sequence[str]
    rows: list[list[str]] = field(default_factory=list)
    draws: dict[str, Any] = field(default_factory=dict)

    def add(self, title: str, *cells: Sequence[float] | str) -> None:
        """Draws are shown as their mean and standard deviation."""
        self.rows.append([title, *map(_shown, cells)])
        self.draws[title] = [np.round(cell, 2).tolist() for cell in cells if not isinstance(cell, str)]
        print(*self.rows[-1], sep=" | ", flush=True)


def resumed(name: str, run: Callable[[], list[float]]) -> list[float]:
    """After a kill, a benchmark of hours does not repeat the runs that it finished at this commit."""
    path = _FINISHED / current_commit() / f"{name}.json"
    if not path.exists():
        write_json(path, run())
    return list(read_json(path))


def _shown(cell: Sequence[float] | str) -> str:
    if isinstance(cell, str):
        return cell
    return f"{np.mean(cell):z.1f}" + (f" ± {np.std(cell, ddof=1):.1f}" if len(cell) > 1 else "")
