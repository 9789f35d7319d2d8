"""S for large taxonomies: column y is trainable at y's nearest ancestors and zero elsewhere.

Every node outside a column's few slots holds the same zero, so one more slot stands for them all.
Equation 8 is then exact in time and memory linear in the nodes, however many relations there are.
"""

from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from labelwarp.errors import LabelwarpError
from labelwarp.warp.class_matrix import ClassMatrix

if TYPE_CHECKING:
    from labelwarp.taxonomy import Relations

MOST_ANCESTORS = 8

Integers = NDArray[np.int64]


def nearest_ancestors(relations: "Relations") -> Integers:
    """List in row y: y, then its ancestors breadth first, then y again as padding. -> (m, slots)"""
    parents: list[list[int]] = [[] for _ in range(relations.node_count)]
    for child, parent in relations.implications.tolist():
        parents[child].append(parent)
    lineages = []
    for node in range(relations.node_count):
        lineage = [node]
        for ancestor in chain.from_iterable(parents[known] for known in lineage):
            if len(lineage) > MOST_ANCESTORS:
                break
            if ancestor not in lineage:
                lineage.append(ancestor)
        lineages.append(lineage)
    slots = max(map(len, lineages))
    return np.array([lineage + lineage[:1] * (slots - len(lineage)) for lineage in lineages])


def _adjacency(pairs: Integers, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(pairs), np.int64), (pairs[:, 0], pairs[:, 1])), shape=shape)


def _membership(groups: list[Integers], node_count: int) -> sparse.csr_array:
    pairs = [(node, group) for group, members in enumerate(groups) for node in members.tolist()]
    return _adjacency(np.array(pairs, np.int64).reshape(-1, 2), (node_count, len(groups)))


def _with_outside(among_slots: Integers, leaving: Integers, arriving: Integers) -> NDArray[np.bool_]:
    """Add the slot for all other nodes: a relation that is not among the slots must end there."""
    table = np.pad(among_slots > 0, ((0, 0), (0, 1), (0, 1)))
    table[:, :-1, -1] = leaving > among_slots.sum(axis=2)
    table[:, -1, :-1] = arriving > among_slots.sum(axis=1)
    return table


def relation_tables(relations: "Relations", nodes: Integers, used: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether, in column y, slot i implies and whether it excludes slot j. -> (2, m, slots + 1, slots + 1)"""
    count, slots = nodes.shape
    distinct = used[:, :, None] & used[:, None, :] & ~np.eye(slots, dtype=bool)
    column, first, second = np.nonzero(distinct)
    # Columns share most of their ancestors, so each pair of nodes is looked up once.
    keys, position = np.unique(nodes[column, first] * count + nodes[column, second], return_inverse=True)
    left, right = np.divmod(keys, count)

    def among_slots(counts: sparse.csr_array) -> Integers:
        table = np.zeros(distinct.shape, np.int64)
        table[distinct] = counts.sum(axis=1)[position]
        return table

    itself = sparse.eye_array(count, dtype=np.int64, format="csr")
    implies = _adjacency(relations.implications, (count, count))
    parents, children = implies.sum(axis=1)[nodes] * used, implies.sum(axis=0)[nodes] * used
    implied = _with_outside(among_slots(implies[left] * itself[right]), parents, children)

    # Exclusions, counted with repeats, are the off-diagonal of sources @ targets.T, which is never formed.
    pairs = _adjacency(relations.exclusion_pairs, (count, count))
    exclusive = _membership([group.exclusive for group in relations.exclusion_groups], count)
    overlapping = _membership([group.overlapping for group in relations.exclusion_groups], count)
    sources = sparse.hstack([pairs + pairs.T, exclusive, overlapping], format="csr")
    targets = sparse.hstack([itself, exclusive + overlapping, exclusive], format="csr")
    rivals = (sources @ targets.sum(axis=0) - exclusive.sum(axis=1))[nodes] * used
    excluded = _with_outside(among_slots(sources[left] * targets[right]), rivals, rivals)
    return np.stack([implied, excluded])


class CompactClasses(ClassMatrix):
    """A class matrix whose offsets are only those at each class's ancestors: (m, at most MOST_ANCESTORS)."""

    ancestors: Tensor
    used: Tensor
    related: Tensor

    def __init__(self, relations: "Relations", gain: float = 1.0) -> None:
        nodes = nearest_ancestors(relations)
        super().__init__(nodes[:, 1:].shape, gain)
        used = (nodes != nodes[:, :1]) | (np.arange(nodes.shape[1]) == 0)
        self.register_buffer("ancestors", torch.tensor(nodes[:, 1:]), persistent=False)
        self.register_buffer("used", torch.tensor(used[:, 1:]), persistent=False)
        self.register_buffer(
            "related", torch.tensor(relation_tables(relations, nodes, used)), persistent=False
        )

    def matrix(self) -> Tensor:
        identity = torch.eye(len(self.offsets), dtype=self.offsets.dtype, device=self.offsets.device)
        return identity.scatter_add_(0, self.ancestors.T, (self.gain * self.offsets * self.used).T)

    def assign(self, off_diagonal: Tensor) -> None:
        kept = off_diagonal.gather(0, self.ancestors.T).T
        if lost := int(off_diagonal.count_nonzero() - kept.count_nonzero()):
            raise LabelwarpError(
                f"A compact class matrix holds only each class's {MOST_ANCESTORS} nearest ancestors, and "
                f"this one has {lost:,} other entries. Set them to zero, or pass compact=False."
            )
        self.offsets.copy_(kept / self.gain)

    def violations(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        offsets = (self.gain * self.offsets * self.used).to(dtype)
        one = offsets.new_ones(len(offsets), 1)
        entries = torch.cat([one, offsets, torch.zeros_like(one)], dim=1)
        # Unrelated slots give zero, as does any relation that lies wholly outside the slots.
        terms = (entries[:, :, None] + torch.stack([-entries, entries])[:, :, None, :]) * self.related
        return torch.stack([terms.amax(dim=(2, 3)), -terms.amin(dim=(2, 3))]), entries.square().sum()
