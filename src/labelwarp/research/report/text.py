"""The parts of a report, and Markdown in which any name stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from labelwarp.errors import printable
from labelwarp.research.results import PairedDifference


def one_line(text: object) -> str:
    return printable(" ".join(str(text).split()))


def escape(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$]|\b_|_\b)", r"\\\1", one_line(text))


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def __str__(self) -> str:
        rule = ["---"] * len(self.header)
        lines = [map(escape, self.header), rule, *(map(escape, row) for row in self.rows)]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


class Bullets(NamedTuple):
    sentences: Sequence[str]

    def __str__(self) -> str:
        return "\n".join(f"- {sentence}" for sentence in self.sentences)


class Picture(NamedTuple):
    name: str  # of its file
    caption: str
    png: bytes


class Gallery(NamedTuple):
    pictures: Sequence[Picture]
    size: Literal["small", "half", "wide"] = "half"


@dataclass
class Branch:
    """A class, or a group of classes, with how many of its images were classified rightly."""

    name: str
    images: int
    right: int
    children: list["Branch"] = field(default_factory=list)
    unfolded: bool = False

    @property
    def percent(self) -> str:
        return f"{100 * self.right / self.images:.0f}%" if self.images else "(no images)"


def table_of(rows: Sequence[dict[str, str]]) -> Table:
    """Make a table of these rows, without the columns that are empty in every one."""
    header = [column for column in rows[0] if any(row[column] for row in rows)]
    return Table(header, [[row[column] for column in header] for row in rows])


Block = str | Bullets | Table | Gallery | Branch
"""Paragraphs and bullets may mark `code`, so they hold no class name."""


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


def signed(difference: PairedDifference | None) -> str:
    if difference is None:
        return ""
    return f"{difference['mean']:+z.2f} ± {difference['interval']:.2f}".replace("-", "−")


def score_title(key: str) -> str:
    return key.replace("shot", "-shot").replace("top", "top-")
