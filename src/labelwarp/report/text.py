"""Markdown in which any name stays text."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Result = dict[str, Any]
"""The content of `reports/run.json`, or of a published result."""

Curves = dict[str, list[dict[str, float]]]
"""The files of `reports/curves/`, by name."""


def escape(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", " ".join(str(text).split()))


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        rule = ["---"] * len(self.header)
        lines = [map(escape, self.header), rule, *(map(escape, row) for row in self.rows)]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


Block = str | Table
"""A paragraph's only markup is `code`, and it holds no class name."""


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


def signed(difference: dict[str, float] | None) -> str:
    if difference is None:
        return ""
    return f"{difference['mean']:+z.2f} ± {difference['interval']:.2f}".replace("-", "−")


def shots_title(key: str) -> str:
    return key.replace("shot", "-shot")
