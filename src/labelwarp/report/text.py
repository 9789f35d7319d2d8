"""Markdown in which any name stays text."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

Result = dict[str, Any]
"""The content of `reports/run.json`, or of a published result."""

Curves = dict[str, list[dict[str, float]]]
"""The files of `reports/curves/`, by name."""


def escape(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", " ".join(str(text).split()))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [map(escape, header), ["---"] * len(header), *(map(escape, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def signed(difference: dict[str, float] | None) -> str:
    if difference is None:
        return ""
    return f"{difference['mean']:+z.2f} ± {difference['interval']:.2f}".replace("-", "−")


def shots_title(key: str) -> str:
    return key.replace("shot", "-shot")
