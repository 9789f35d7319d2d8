"""A benchmark's table, with the draws behind its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

DRAWS = range(5)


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


def _shown(cell: Sequence[float] | str) -> str:
    if isinstance(cell, str):
        return cell
    return f"{np.mean(cell):.1f}" + (f" ± {np.std(cell, ddof=1):.1f}" if len(cell) > 1 else "")
