"""The implication graph on node numbers. Plain lists, so that prediction imports no graph library."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from labelwarp.errors import LabelwarpError
from labelwarp.taxonomy import limits

Pair = tuple[int, int]


def reachable(starts: Iterable[int], neighbours: Sequence[Sequence[int]]) -> list[int]:
    """The starts and every node that can be reached from them, nearest first."""
    order = list(dict.fromkeys(starts))
    seen = set(order)
    for node in order:
        for neighbour in neighbours[node]:
            if neighbour not in seen:
                seen.add(neighbour)
                order.append(neighbour)
    return order


class Dag:
    """Equivalent nodes form one block, and the blocks must have no cycle.

    `parents`, `children` and `heights` are those of a node's block. `up` and `down` follow every
    implication, so they also lead from a node to its equivalents.
    """

    def __init__(self, names: Sequence[str], edges: Sequence[Pair], equivalences: Sequence[Pair]) -> None:
        mutual = [*equivalences, *((b, a) for a, b in equivalences)]
        self.implications = list(dict.fromkeys([*edges, *mutual]))
        self.up = adjacency(len(names), self.implications)
        self.down = adjacency(len(names), ((parent, child) for child, parent in self.implications))

        block = _blocks(len(names), mutual)
        self.heads = [node for node, head in enumerate(block) if node == head]
        between = [(c, p) for c, p in edges if block[c] != block[p] or c == p]
        parents = adjacency(len(names), dict.fromkeys((block[c], p) for c, p in between))
        children = adjacency(len(names), dict.fromkeys((block[p], c) for c, p in between))
        self.parents = [parents[head] for head in block]
        self.children = [children[head] for head in block]

        below = {head: [block[child] for child in children[head]] for head in self.heads if children[head]}
        heights = [0] * len(names)
        try:
            for head in TopologicalSorter(below).static_order():
                heights[head] = max((heights[child] + 1 for child in below.get(head, ())), default=0)
        except CycleError as error:
            raise LabelwarpError(_describe_cycle([names[node] for node in error.args[1]])) from None
        limits.require_shallow(max(heights, default=0) + 1)
        self.heights = [heights[head] for head in block]

    def sibling_groups(self) -> list[list[int]]:
        """The roots, then each parent's children; groups of one are left out."""
        roots = [node for node, parents in enumerate(self.parents) if not parents]
        return [group for group in (roots, *(self.children[head] for head in self.heads)) if len(group) > 1]


def adjacency(count: int, pairs: Iterable[Pair]) -> list[list[int]]:
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for node, neighbour in pairs:
        neighbours[node].append(neighbour)
    return neighbours


def _blocks(count: int, mutual: Sequence[Pair]) -> list[int]:
    """For each node, the first of the nodes that are equivalent to it."""
    equivalents = adjacency(count, mutual)
    block = list(range(count))
    for node in range(count):
        if equivalents[node] and block[node] == node:
            for member in reachable([node], equivalents):
                block[member] = node
    return block


def _describe_cycle(cycle: list[str]) -> str:
    shown = cycle if len(cycle) <= 30 else [*cycle[:25], "...", *cycle[-2:]]
    return (
        f"The taxonomy has a cycle: {' -> '.join(shown)} (each is under the next). "
        "Remove one of these links, or declare the classes equivalent."
    )
