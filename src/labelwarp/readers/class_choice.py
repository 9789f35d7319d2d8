"""From the labels that were read to the classes of a model, with a check of their sense."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from labelwarp.errors import LabelwarpError, counted, listed, require_at_most
from labelwarp.readers import limits
from labelwarp.readers.marks import MISTYPED, TYPED
from labelwarp.readers.notes import Caution, LeftOut, Notes
from labelwarp.readers.roles import CLASS, Entry, Image, Roles
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import ABNORMAL, Classes, choose_classes
from labelwarp.taxonomy.labels import (
    by_last_name,
    loosely_placed,
    may_be_one,
    nested_taxonomy,
    path_of,
    spelling,
    with_aliases,
)

LabelParts = dict[str, Counter[str | None]]
"""For each label, how many of its images are in each part."""

_MOST_NAMESAKES = 20
_ONE_EACH = 10


class Known(NamedTuple):
    """What was given of the classes, apart from the labels."""

    taxonomy: Taxonomy | None
    names: Sequence[str] | None
    all_leaves: bool | None


def with_classes(
    entries: Sequence[Entry[Image]], known: Known, roles: Roles, notes: Notes
) -> tuple[list[Entry[Image]], Classes]:
    """Spell each class in one way, and choose the classes."""
    respelt = one_spelling_each(parts_by_label(entries), known.taxonomy, roles, notes)
    entries = [entry._replace(label=respelt.get(entry.label or "", entry.label)) for entry in entries]
    try:
        return entries, find_classes(parts_by_label(entries), known, notes)
    except LabelwarpError:
        entries = _without_typos(entries, known, notes)
        return entries, find_classes(parts_by_label(entries), known, notes)


def parts_by_label(entries: Iterable[Entry[Image]]) -> LabelParts:
    parts: LabelParts = defaultdict(Counter)
    for entry in entries:
        if entry.label:
            parts[entry.label][entry.part] += 1
    return dict(parts)


def one_spelling_each(
    parts: LabelParts, taxonomy: Taxonomy | None, roles: Roles, notes: Notes
) -> dict[str, str]:
    """For each label that is another's class, the spelling that the most training images have."""
    ranked = sorted(parts, key=lambda label: (-parts[label]["train"] - parts[label][None], label))
    nodes = {label: taxonomy.find(label) if taxonomy else None for label in ranked}

    def same_class(label: str) -> object:
        if roles.given(label) == CLASS:
            return label
        is_word = sum(map(str.isalpha, path_of(label)[-1])) > 2  # `a` and `A` may be two letters
        return nodes[label], nodes[label] or (spelling(label) if is_word else label)

    first = {same_class(label): label for label in reversed(ranked)}
    merged = {label: kept for label in ranked if (kept := first[same_class(label)]) != label}
    apart = []
    for namesakes in by_last_name(label for label in ranked if label not in merged).values():
        pairs = [pair for pair in combinations(namesakes[:_MOST_NAMESAKES], 2) if may_be_one(*pair)]
        for a, b in pairs:
            is_free = sum(b in pair for pair in pairs) == 1 and CLASS not in (roles.given(a), roles.given(b))
            # Side by side in one split, they were meant to differ: `Fruit/Other` and `Fruit/Apple/Other`.
            if is_free and parts[a].keys().isdisjoint(parts[b]) and not (nodes[a] and nodes[b]):
                merged |= {a: b} if nodes[b] else {b: a}
        if len(left := [label for label in namesakes if label not in merged]) > 1:
            apart.append(" and ".join(sorted(left)[:3]))
    if merged:
        said = listed(f"{other} is {kept}" for other, kept in merged.items())
        notes.append(f"One class under two names: {said}. --treat {next(iter(merged))}=class overrides that.")
    if apart:
        notes.append(
            Caution(f"Separate classes of one name: {listed(apart, 5)}. If they are one, name them alike.")
        )
    return {other: merged.get(kept, kept) for other, kept in merged.items()}


def refuse_repeated_branches(parts: LabelParts) -> None:
    """Sibling folders with much the same classes are splits or sources, more often than kinds."""
    below: dict[tuple[str, ...], dict[str, set[tuple[str, ...]]]] = defaultdict(lambda: defaultdict(set))
    for path in map(path_of, parts):
        for depth in range(len(path) - 1):
            below[path[:depth]][path[depth]].add(path[depth + 1 :])
    for above, branches in below.items():
        uses = Counter(rest for rests in branches.values() for rest in rests)
        shared = {name: [rest for rest in rests if uses[rest] > 1] for name, rests in branches.items()}
        alike = [
            name for name, rests in shared.items() if len(rests) > 1 and 2 * len(rests) > len(branches[name])
        ]
        if alike:
            start = "split/" * any(any(counts) for counts in parts.values()) + "class/" * len(above)
            names = sorted(map("/".join, shared[alike[0]]))
            parents = sorted(name for name, rests in shared.items() if rests)
            raise LabelwarpError(
                f"The same classes ({listed(names, 3)}) lie under several folders: {listed(parents, 5)}. "
                f"If those are splits, say which as in --treat {parents[0]}=train. Otherwise say what each "
                f"level is: --layout {start}class if each path is a class; or {start}any/class."
            )


def find_classes(parts: LabelParts, known: Known, notes: Notes) -> Classes:
    labels, (taxonomy, names, all_leaves) = sorted(parts), known
    if not (labels or names or taxonomy):
        return Classes((), (), Taxonomy.flat(["anything"]))  # a taxonomy needs one node
    _require_few_classes(len(names or labels))
    if taxonomy is None:
        taxonomy = _taxonomy_of(labels, names or (), notes)
    elif placed := loosely_placed([*labels, *(names or ())], taxonomy):
        example = next(iter(placed))
        notes.append(f"Folders that the taxonomy lacks are passed over: {example} is its {placed[example]}.")
        taxonomy = with_aliases(taxonomy, placed)
    if names is not None:
        label_at = {taxonomy.find(label): label for label in labels}
        names = [label_at.get(node, name) for name, node in zip(names, taxonomy.match(names), strict=True)]
    classes = choose_classes(labels, taxonomy, names=names, all_leaves=all_leaves)
    _require_few_classes(len(classes))
    _describe(classes, parts, listed_outright=names is not None, notes=notes)
    return classes


def _without_typos(entries: list[Entry[Image]], known: Known, notes: Notes) -> list[Entry[Image]]:
    """Unlabel the photos of the page's table whose label came from elsewhere and names no class.

    If nearly all labels are unknown, the taxonomy is the wrong one, and nothing changes.
    """
    sound = parts_by_label(entry for entry in entries if entry.state != TYPED)
    typed = {entry.label for entry in entries if entry.label} - sound.keys()
    if not (typed and (known.taxonomy or known.names)):
        return entries
    known, unknown = known._replace(all_leaves=True), set()
    classes = find_classes(sound, known, [])
    for label in (label for label in typed if not classes.members(label)):
        try:
            find_classes({**sound, label: Counter()}, known, [])  # the sound labels may nest it
        except LabelwarpError:
            unknown.add(label)
    if not unknown or len(unknown) > max(1, 3 * (len(sound) + len(typed - unknown))):
        return entries
    typos = [f"{Path(str(entry.image)).name} ({entry.label})" for entry in entries if entry.label in unknown]
    photos = counted(len(typos), "photo")
    notes.append(LeftOut(f"No class has the label of {photos}, so it is not used: {listed(typos, 5)}."))
    return [each._replace(label=None, state=MISTYPED) if each.label in unknown else each for each in entries]


def _taxonomy_of(labels: Sequence[str], names: Sequence[str], notes: Notes) -> Taxonomy:
    """Listed classes that no label reaches join the labels' own tree."""
    if labels:
        own = nested_taxonomy(labels)
        names = [name for name in names if own.find(name) is None]
    if names:
        listed_tree = nested_taxonomy(names)
        labels = [label for label in labels if listed_tree.find(label) is None]
    if any(len(path_of(label)) > 1 for label in [*labels, *names]):
        notes.append("The nesting of the labels is the taxonomy. --taxonomy overrides that.")
    return nested_taxonomy([*labels, *names])


def _describe(classes: Classes, parts: LabelParts, listed_outright: bool, notes: Notes) -> None:
    names = [name for name in classes.names if name != ABNORMAL]  # which needs no label
    bare = [name for name in names if name not in parts]
    if bare:
        why = "listed" if listed_outright else "the taxonomy's leaves; --no-all-leaves leaves them out"
        notes.append(
            f"{counted(len(bare), 'class', 'classes')} without labelled images ({why}): {listed(bare, 5)}."
        )
    taxonomy, nodes = classes.taxonomy, set(classes.nodes)
    if rest := [leaf for leaf in taxonomy.leaves if nodes.isdisjoint((leaf, *taxonomy.ancestors(leaf)))]:
        remedy = "" if listed_outright else " --all-leaves adds them."
        notes.append(
            f"The taxonomy's other leaves are no classes ({len(rest):,}): {listed(rest, 5)}.{remedy}"
        )
    if coarse := sorted(parts.keys() - set(classes.names)):
        notes.append(f"Coarse labels, which stand for any class below them: {listed(coarse, 5)}.")
    if unseen := [name for name in names if set(parts.get(name, ())) == {"test"}]:
        notes.append(
            Caution(
                f"Only the test split has {listed(unseen, 5)}: scored, but learnt without labelled images."
            )
        )
    if len(parts) >= _ONE_EACH and all(counts.total() == 1 for counts in parts.values()):
        notes.append(
            Caution("Every labelled image has a class of its own. Check that the labels are not ids.")
        )


def _require_few_classes(count: int) -> None:
    require_at_most(
        count, limits.CLASSES, "classes", "Check that the labels are not ids, or list some with --classes."
    )
