"""Several labels an image.

Until the classes are known, an image's set travels as one text, such as `a;b`. Then it becomes a row in a
table of yes and no.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from labelwarp.errors import LabelwarpError, counted, listed, require_at_most
from labelwarp.images.digest import content_digest
from labelwarp.readers import limits
from labelwarp.readers.class_choice import Known, find_classes, one_spelling_each, parts_by_label
from labelwarp.readers.marks import NONE_OF_THESE, TYPED, is_no_class
from labelwarp.readers.notes import Caution, Notes
from labelwarp.readers.roles import Entry, Image, Roles
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.label_relations import NOT_KNOWN, LabelRelations

_DOUBT = " (?)"  # follows a label of which the table says neither yes nor no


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
    names = [*present, *(name + _DOUBT for name in sorted(set(not_known).difference(present)))]
    if bad := [name for name in names if re.search("[;|]", name)]:
        raise LabelwarpError(f"The label {bad[0]!r} has ; or |, which separate labels. Rename it.")
    return ";".join(names) or NONE_OF_THESE


def split(text: str) -> tuple[list[str], list[str]]:
    """Read the labels that are present, and those that are not known."""
    names = [name for piece in re.split("[;|]", text) if (name := piece.strip()) and not is_no_class(name)]
    doubted = [name.removesuffix(_DOUBT) for name in names if name.endswith(_DOUBT)]
    return [name for name in names if not name.endswith(_DOUBT)], doubted


def union(texts: Iterable[str]) -> str:
    """Join what several rows say of one image."""
    sets = list(map(split, texts))
    return joined(*([name for each in sets for name in each[kind]] for kind in (0, 1)))


def is_bracketed(cell: str) -> bool:
    """Whether it is a list, a tuple, a set or an array, as Python prints them."""
    return bool(re.fullmatch(r"""\[.+]|[({]['"\d].*[)}]""", cell))


def loose_separator(cells: Collection[str], is_plural: bool, rows_repeat: bool, notes: Notes) -> str | None:
    """Find whether commas or spaces separate labels, in a column that uses no clearer form."""
    if any(re.search("[;|]", cell) or _DOUBT in cell or is_bracketed(cell) for cell in cells):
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


def one_entry_a_label(entries: Sequence[Entry[Image]]) -> list[Entry[Image]]:
    """Repeat each entry for each label that it names."""
    return [
        entry._replace(label=name)
        for entry in entries
        for names in split(entry.label or "")
        for name in names
    ]


def find_labels(
    entries: Sequence[Entry[Image]], known: Known, roles: Roles, notes: Notes
) -> tuple[Classes, dict[str, str]]:
    """Choose the labels: those in use, and the nodes above them. Also give their other spellings."""
    parts = parts_by_label(one_entry_a_label(entries))
    for name in _columns(notes) or ():
        parts.setdefault(name, Counter())
    respelt = one_spelling_each(parts, known.taxonomy, roles, notes)
    used = {label: counts for label, counts in parts.items() if label not in respelt}
    finest = find_classes(used, known, [])
    tree = finest.taxonomy
    named = {node: label for label in used if (node := tree.find(label))} | finest.name_at
    # A node above everything would say only that some label is present.
    above = [
        node for node, members in finest.below.items() if node not in named and len(members) < len(finest)
    ]
    if above:
        notes.append(f"The taxonomy's groups are labels too: {listed(sorted(above), 5)}.")
    named |= {node: node for node in above}
    require_at_most(len(named), limits.LABELS, "labels for a model of several", "List some with --classes.")
    if problems := tree.problems():
        raise LabelwarpError(f"No answer could obey this taxonomy: {listed(problems, 3)}\nCorrect it.")
    nodes = sorted(named, key=named.__getitem__)
    return Classes(tuple(named[node] for node in nodes), tuple(nodes), tree), respelt


def tag_table(
    entries: Sequence[Entry[Image]], classes: Classes, notes: Notes, respelt: Mapping[str, str] | None = None
) -> np.ndarray:
    """(n, labels), int8: 1, 0 or `NOT_KNOWN`. A label brings those that it implies."""
    strange: set[str] = set()

    def columns(names: Iterable[str]) -> list[int]:
        found = {name: classes.position((respelt or {}).get(name, name)) for name in names}
        strange.update(name for name, place in found.items() if place is None)
        return [place for place in found.values() if place is not None]

    relations, has_column = LabelRelations.of(classes), np.ones(len(classes), bool)
    if (headings := _columns(notes)) is not None:
        has_column = np.isin(np.arange(len(classes)), columns(headings))
    tags = np.full((len(entries), len(classes)), NOT_KNOWN, np.int8)
    for row, entry in enumerate(entries):
        if entry.label:
            present, not_known = map(columns, split(entry.label))
            tags[row] = np.where(has_column | bool(entry.picked), 0, NOT_KNOWN)  # the page offers every label
            for group in present if headings is None else ():
                if relations.below[group, present].sum() == 1:  # a coarse label: none below it is named
                    tags[row, relations.below[group]] = NOT_KNOWN
            tags[row, not_known], tags[row, present] = NOT_KNOWN, 1
    if strange:
        notes.append(Caution(f"Labels that the model does not know: {listed(sorted(strange), 5)}."))
    tags, torn = relations.completed(tags, has_column)
    if torn.any():
        photos = listed((Path(str(entries[row].image)).name for row in np.flatnonzero(torn).tolist()), 3)
        count = counted(int(torn.sum()), "photo")
        notes.append(Caution(f"On {count}, labels that exclude each other count as not known: {photos}."))
    return tags


def _columns(notes: Notes) -> list[str] | None:
    found = [note for note in notes if isinstance(note, LabelColumns)]
    return [name for note in found for name in note.names] if found else None
