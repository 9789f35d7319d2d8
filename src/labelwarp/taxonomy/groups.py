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


def back_off_groups(taxonomy: Taxonomy | None, nodes: Sequence[str | None]) -> dict[str, list[int]]:
    """The nodes to back off to, narrowest first, with the indices of their classes.

    A node over one class or all says nothing; of nodes over the same classes, the lowest stays.
    """
    if taxonomy is None:
        return {}
    below = classes_below(taxonomy, nodes)
    lowest: dict[tuple[int, ...], str] = {}
    for name in sorted(below, key=lambda name: (len(below[name]), -len(taxonomy.ancestors(name)), name)):
        if 1 < len(below[name]) < len(nodes):
            lowest.setdefault(tuple(below[name]), name)
    return {name: list(members) for members, name in lowest.items()}
