"""Overrides for everything that the readers infer."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labelwarp.errors import LabelwarpError

Location = str | os.PathLike[str]

NO_COLUMN = "none"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """None leaves a thing to be inferred. A column is given by its name, or by its number from 1."""

    encoding: str | None = None
    """Of every text file."""

    path_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    group_column: str | None = None
    """Each of the last three may be "none"."""
    image_folder: Location | None = None
    """Where a table's paths start."""
    answers: Location | None = None
    """The table of `labelwarp label` whose answers lie on top of the labels, or "none"."""

    multi_label: bool = False
    """Whether an image may have several labels."""

    layout: str | None = None
    """What each level of folders is, as in "split/group/class". The words are those three, and "any"."""
    treat: Mapping[str, str] | None = None
    """What a folder's name, a label or a split stands for: train, val, test, unlabelled, ignore or class."""

    bit_depth: int | None = None
    """How many bits the images of more than eight bits use."""
    channels: str | Sequence[int] | None = None
    """The channels or pages of a TIFF, from 1, that become red, green and blue: "4,3,2"."""
    skip_damaged: bool = False

    taxonomy_format: str | None = None
    taxonomy_direction: str | None = None
    taxonomy_columns: str | Sequence[str] | None = None
    """Ranks from the top, as in "order,family,name"; or roles, as in "id=code,name=title,parent=above"."""
    taxonomy_names: Location | None = None
    taxonomy_aliases: Location | None = None
    allow_contradictions: bool = False

    frequency_column: str | None = None
    frequency_unit: str | None = None
    """Fractions, percentages or counts."""
    description_column: str | None = None
    """In a folder of texts, a part of the files' names."""

    def for_another_table(self) -> "ReadOptions":
        """Only what holds for every file: a table's columns and folder need not be another's."""
        return ReadOptions(encoding=self.encoding, multi_label=self.multi_label)

    @property
    def channel_numbers(self) -> tuple[int, ...] | None:
        if self.channels is None:
            return None
        numbers = re.findall(r"[^\s,()\[\]]+", str(self.channels))
        if not (1 <= len(numbers) <= 3 and all(re.fullmatch("[1-9][0-9]{0,4}", each) for each in numbers)):
            raise LabelwarpError(
                f"The channels are {self.channels!r}. Give one to three numbers, as in 4,3,2."
            )
        return tuple(map(int, numbers))


INFERRED = ReadOptions()
