"""Several labels an image. Until the classes are known, an image's set travels as one text, such as `a;b`."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Self

from labelwarp.errors import LabelwarpError, counted
from labelwarp.images.digest import content_digest
from labelwarp.readers.marks import NONE_OF_THESE, TYPED, is_no_class
from labelwarp.readers.notes import Notes
from labelwarp.readers.roles import Entry, Image

_NOT_KNOWN = " (?)"  # follows a label of which the table says neither yes nor no


class LabelColumns(str):
    """A note on a table with a column for each of the labels `names`. Of other labels it says nothing."""

    names: Sequence[str]

    @classmethod
    def of(cls, names: Sequence[str]) -> Self:
        note = cls("In a column of 0 and 1, an empty cell means that it is not known.")
        note.names = names
        return note


class LooseSeparator(str):
    """A note that commas or spaces were taken to separate labels."""


def joined(present: Iterable[str], not_known: Iterable[str] = ()) -> str:
    """Write a set as text. Every label that it does not name is absent."""
    present = sorted(set(present))
    names = [*present, *(name + _NOT_KNOWN for name in sorted(set(not_known).difference(present)))]
    if bad := [name for name in names if re.search("[;|]", name)]:
        raise LabelwarpError(f"The label {bad[0]!r} has ; or |, which separate labels. Rename it.")
    return ";".join(names) or NONE_OF_THESE


def split(text: str) -> tuple[list[str], list[str]]:
    """Read the labels that are present, and those that are not known."""
    names = [name for piece in re.split("[;|]", text) if (name := piece.strip()) and not is_no_class(name)]
    doubted = [name.removesuffix(_NOT_KNOWN) for name in names if name.endswith(_NOT_KNOWN)]
    return [name for name in names if not name.endswith(_NOT_KNOWN)], doubted


def union(texts: Iterable[str]) -> str:
    """Join what several rows say of one image."""
    sets = list(map(split, texts))
    return joined(*([name for each in sets for name in each[kind]] for kind in (0, 1)))


def is_bracketed(cell: str) -> bool:
    """Whether it is a list, a tuple, a set or an array, as Python prints them."""
    return bool(re.fullmatch(r"""\[.+]|[({]['"\d].*[)}]""", cell))


def loose_separator(cells: Collection[str], is_plural: bool, rows_repeat: bool, notes: Notes) -> str | None:
    """Find whether commas or spaces separate labels, in a column that uses no clearer form."""
    if any(re.search("[;|]", cell) or _NOT_KNOWN in cell or is_bracketed(cell) for cell in cells):
        return None
    cells = {cell for cell in cells if not is_no_class(cell)}
    words = Counter(word for cell in cells if " " in cell for word in set(cell.split()))
    lists = [{piece.strip() for piece in cell.split(",")} for cell in cells if "," in cell]
    is_mixed = (
        any(count > 1 or word in cells for word, count in words.items()) and is_plural and not rows_repeat
    )
    found = None
    if any(not rows_repeat or pieces <= cells for pieces in lists):
        found = ","
    elif is_mixed or (words and all(map(str.isdecimal, words))):
        found = " "
    if found:
        kind = "Commas" if found == "," else "Spaces"
        notes.append(
            LooseSeparator(f"{kind} separate the labels. If they are part of a name, separate with ;.")
        )
    return found


def with_copies_merged(entries: Sequence[Entry[Image]], notes: Notes) -> list[Entry[Image]]:
    """A photo that was copied into several labels' folders has all of those labels."""
    namesakes, merged = defaultdict(list), dict(enumerate(entries))
    for row, entry in enumerate(entries):
        if entry.label and isinstance(entry.image, Path) and entry.image.is_file():
            namesakes[entry.image.name, entry.part].append(row)
    for rows in (rows for rows in namesakes.values() if len(rows) > 1):
        first: dict[bytes, int] = {}
        for row in rows:
            if (kept := first.setdefault(content_digest(Path(str(entries[row].image))), row)) != row:
                merged[kept] = _of_copies(merged[kept], merged.pop(row))
    if copies := len(entries) - len(merged):
        notes.append(f"{counted(copies, 'copy', 'copies')} of other photos gave those their labels.")
    return list(merged.values())


def _of_copies(first: Entry[Image], second: Entry[Image]) -> Entry[Image]:
    """An answer on the page replaces what the folders say. Beside it, their labels count as typed."""
    if (first.state == TYPED) != (second.state == TYPED):
        return second if first.state == TYPED else first
    return first._replace(label=union(each.label or "" for each in (first, second)))
