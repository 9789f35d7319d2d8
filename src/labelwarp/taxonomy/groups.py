"""The groups of classes that a taxonomy's nodes stand for."""

from collections.abc import Sequence

from labelwarp.taxonomy.graph import Taxonomy


def classes_below(taxonomy: Taxonomy, nodes: Sequence[str | None]) -> dict[str, list[int]]:
    """For each node at or above one of `nodes`, the positions of those. `None` is a class without a node."""
    below: dict[str, list[int]] = {}
    for position, node in enumerate(nodes):
        for name in () if node is None else (node, *taxonomy.ancestors(node)):
            below.setdefault(name, []).append(position)
    return below
