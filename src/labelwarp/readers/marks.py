"""What the labelling loop records in a label table beside each label, and what it means for a fit."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Self

from labelwarp.errors import listed
from labelwarp.readers.notes import Notes
from labelwarp.readers.roles import Entry, Image
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.labels import nested_taxonomy, spelling

PICKED, STATE, ANSWER = "labelwarp_picked", "labelwarp_state", "labelwarp_answer"
"""The columns' headings. The last has the number of a row's latest answer."""
OLD_HEADINGS = {PICKED: "picked", STATE: "state", ANSWER: "answer"}
"""What release 0.2 called those."""
BY_MODEL, AT_RANDOM = "model", "random"
NEW_CLASS, SKIPPED, CHECKED, MOVED = "new class", "skipped", "checked", "moved"
NEW_AND_CHECKED = f"{NEW_CLASS}, {CHECKED}"
NONE_OF_THESE = "(none of these)"
"""The label of a photo that belongs to no class."""
OUTSIDE = "outside"
"""The state of such a photo, which has no label. No file has it, nor the next two."""
TYPED, MISTYPED = "typed", "mistyped"
"""A label in the page's table that was not given on the page; and one that also names no class."""

MARKS = {PICKED: (BY_MODEL, AT_RANDOM), STATE: (NEW_CLASS, SKIPPED, CHECKED, NEW_AND_CHECKED)}


class ClassEdits(str):
    """A note on the classes of a taxonomy or list that were renamed, moved, merged or removed on the page."""

    added: set[str]
    removed: set[str]

    @classmethod
    def of(cls, classes: Mapping[str, bool]) -> Self:
        removed = {label for label, kept in classes.items() if not kept}
        note = cls(f"Classes that were changed or removed on the page: {listed(sorted(removed), 5)}.")
        note.added, note.removed = classes.keys() - removed, removed
        return note


def marks_in(row: Sequence[str], header: Sequence[str]) -> list[str | None]:
    """How a row's photo was picked, and its state."""
    is_old = PICKED not in header and STATE not in header and OLD_HEADINGS[PICKED] in header
    return [
        cell if heading in header and (cell := row[header.index(heading)].lower()) in values else None
        for heading, values in zip(OLD_HEADINGS.values() if is_old else MARKS, MARKS.values(), strict=False)
    ]


@lru_cache(maxsize=4096)
def is_no_class(label: str | None) -> bool:
    """Whether it is `NONE_OF_THESE`, perhaps spelt as people name a folder."""
    return spelling((label or "").rpartition("/")[2].strip("()")) == NONE_OF_THESE.strip("()")


def with_outsiders_marked(entries: Sequence[Entry[Image]]) -> list[Entry[Image]]:
    return [
        entry._replace(label=None, state=OUTSIDE) if is_no_class(entry.label) else entry for entry in entries
    ]


def with_new_classes(
    entries: Sequence[Entry[Image]], taxonomy: Taxonomy | None, names: list[str] | None, notes: Notes
) -> tuple[Taxonomy | None, list[str] | None]:
    """A label marked as a new class joins both. `Apple/Jazz` goes under the node `Apple`."""
    new = {entry.label for entry in entries if entry.label and NEW_CLASS in (entry.state or "")}
    edits = next((note for note in notes if isinstance(note, ClassEdits)), ClassEdits.of({}))
    labels = sorted(new | edits.added)
    if edits.removed and (taxonomy or names):
        used = {entry.label for entry in entries if entry.label}.difference(labels)
        groups = {label.rpartition("/")[0] for label in labels}
        taxonomy, names = _without(edits.removed, used | groups, taxonomy, names)
    if names is not None:
        names = [*names, *(label for label in labels if label not in names)] or None
    if taxonomy is None or not (labels := [label for label in labels if not _has(taxonomy, label)]):
        return taxonomy, names
    notes.append(f"New classes, which the taxonomy's file lacks: {listed(labels, 5)}.")
    return taxonomy.with_leaves({label: taxonomy.find(label.rpartition("/")[0]) for label in labels}), names


def _without(
    removed: set[str], needed: set[str], taxonomy: Taxonomy | None, names: list[str] | None
) -> tuple[Taxonomy | None, list[str] | None]:
    """Leave out the `removed` classes, and any group that they empty. What is `needed` stays."""
    tree = taxonomy or nested_taxonomy(names or ())
    kept = {node for label in needed if (node := tree.find(label))}
    gone = {node for label in removed if (node := tree.find(label))} - kept
    nodes = set(tree.leaves) - gone | kept
    if names is not None:
        names = [name for name in names if tree.find(name) not in gone]
        nodes |= {node for name in names if (node := tree.find(name))}
    return taxonomy.restricted_to(nodes) if taxonomy and nodes else None, names


def _has(taxonomy: Taxonomy, label: str) -> bool:
    """`Apple/Jazz` must not pass for its parent, nor for a namesake elsewhere."""
    node, (above, _, _) = taxonomy.find(label), label.rpartition("/")
    return node is not None and (not above or taxonomy.find(above) in taxonomy.ancestors(node))
