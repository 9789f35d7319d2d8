"""What `labelwarp taxonomy` shows: the tree, what is wrong with it, and what is only worth knowing."""

from collections.abc import Iterator, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from labelwarp.errors import listed
from labelwarp.taxonomy.graph import Taxonomy
from labelwarp.taxonomy.names import folded


def summary(taxonomy: Taxonomy) -> dict[str, Any]:
    """The counts, the problems and the notes of a taxonomy, ready for JSON."""
    relations = taxonomy.relations()
    unrelated = _unrelated(taxonomy)
    several = [name for name in taxonomy.nodes if len(taxonomy.parents(name)) > 1]
    roots = [name for name in taxonomy.roots if taxonomy.children(name)]
    notes = [
        _note("Classes in no relation", unrelated),
        _note("Nodes with several parents", several),
        _note("Separate roots", roots if len(roots) > 1 else []),
        _note("Different nodes with nearly the same name", lookalikes(taxonomy)),
        _missing_sibling_pairs(taxonomy),
    ]
    return {
        "nodes": len(taxonomy.nodes),
        "nodes_in_relations": len(taxonomy.nodes) - len(unrelated),
        "implications": len(relations.implications),
        "exclusions": relations.exclusion_count,
        "leaves": len(taxonomy.leaves),
        "roots": len(taxonomy.roots),
        "problems": taxonomy.problems(),
        "notes": [note for note in notes if note],
    }


def draw(taxonomy: Taxonomy, levels: int | None = None) -> Iterator[str]:
    """The tree, down to `levels`. The children of a node with several parents are drawn only once."""
    drawn: set[str] = set()

    def branch(name: str, lead: str, indent: str, level: int) -> Iterator[str]:
        children = taxonomy.children(name)
        if children and (name in drawn or level == levels):
            yield f"{lead}{name} {'(see above)' if name in drawn else f'({len(children):,} not shown)'}"
            return
        drawn.add(name)
        yield lead + name
        for place, child in enumerate(children, 1):
            fork, line = ("└── ", "    ") if place == len(children) else ("├── ", "│   ")
            yield from branch(child, indent + fork, indent + line, level + 1)

    for root in taxonomy.roots:
        yield from branch(root, "", "", 1)


def _note(what: str, names: Sequence[str]) -> str | None:
    return f"{what} ({len(names):,}): {listed(names)}." if names else None


def _unrelated(taxonomy: Taxonomy) -> list[str]:
    relations = taxonomy.relations()
    related = np.zeros(relations.node_count, dtype=bool)
    related[relations.implications] = related[relations.exclusion_pairs] = True
    for group in relations.exclusion_groups:
        related[group.exclusive] = related[group.overlapping] = True
    return [taxonomy.nodes[node] for node in np.flatnonzero(~related)]


def lookalikes(taxonomy: Taxonomy) -> list[str]:
    """Inner nodes that another node nearly spells, which is how one typing slip splits a branch in two."""
    spellings: dict[str, list[str]] = {}
    for name in taxonomy.nodes:
        spellings.setdefault(folded(normalize("NFKC", name)).rstrip("."), []).append(name)
    alike = [names for names in spellings.values() if len(names) > 1 and any(map(taxonomy.children, names))]
    return [" and ".join(map(repr, names)) for names in alike]


def _missing_sibling_pairs(taxonomy: Taxonomy) -> str | None:
    """Where exclusions are listed one by one, the children of one parent that were left out."""
    if taxonomy.siblings_exclude:
        return None
    declared = set(map(tuple, taxonomy.relations().exclusion_pairs.tolist()))
    # The roots have no parent, so they are declared to overlap and stay out of the count.
    overlaps = [*taxonomy.declared("overlaps"), taxonomy.roots]
    siblings = taxonomy.replaced(siblings_exclude=True, exclusions=[], overlaps=overlaps).relations()
    if not declared or siblings.exclusion_count > 1_000_000:
        return None
    missing = [(a, b) for a, b in siblings.all_exclusions().tolist() if (a, b) not in declared]
    if not missing:
        return None
    pairs = listed(f"{taxonomy.nodes[a]} and {taxonomy.nodes[b]}" for a, b in missing)
    return f"{len(missing):,} of the {siblings.exclusion_count:,} sibling pairs have no exclusion: {pairs}."
