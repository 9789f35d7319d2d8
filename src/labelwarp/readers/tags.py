"""From each image's set of labels to the classes of a multi-label model, and a table of yes and no."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from labelwarp.errors import LabelwarpError, counted, listed, require_at_most
from labelwarp.readers import label_sets, limits
from labelwarp.readers.class_choice import find_classes, one_spelling_each
from labelwarp.readers.notes import Caution, Notes
from labelwarp.readers.roles import Entry, Image, Roles
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.label_relations import NOT_KNOWN, LabelRelations


def one_entry_a_label(entries: Sequence[Entry[Image]]) -> list[Entry[Image]]:
    """Repeat each entry for each label that it names."""
    return [
        entry._replace(label=name)
        for entry in entries
        for names in label_sets.split(entry.label or "")
        for name in names
    ]


def find_labels(
    entries: Sequence[Entry[Image]],
    taxonomy: Taxonomy | None,
    names: Sequence[str] | None,
    all_leaves: bool | None,
    roles: Roles,
    notes: Notes,
) -> tuple[Classes, dict[str, str]]:
    """Choose the labels: those in use, and the nodes above them. Also give their other spellings."""
    parts: dict[str, Counter[str | None]] = defaultdict(Counter)
    for entry in one_entry_a_label(entries):
        parts[entry.label or ""][entry.part] += 1
    for name in _columns(notes) or ():
        parts[name].update()
    respelt = one_spelling_each(parts, taxonomy, roles, notes)
    used = {label: counts for label, counts in parts.items() if label not in respelt}
    finest = find_classes(used, taxonomy, names, all_leaves, [])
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
            present, not_known = map(columns, label_sets.split(entry.label))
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
    found = [note for note in notes if isinstance(note, label_sets.LabelColumns)]
    return [name for note in found for name in note.names] if found else None
