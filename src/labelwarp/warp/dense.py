"""The class matrix S with every off-diagonal entry trainable."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from labelwarp.warp.class_matrix import ClassMatrix

if TYPE_CHECKING:
    from labelwarp.taxonomy import ExclusionGroup, Relations

# Groups share one padded table while it stays at least a third full: fewer tables, smaller graphs.
MOST_PADDING = 3
# One pass over a small group's few pairs is cheaper than the three that find its two largest entries.
MOST_LISTED = 6


def largest_exclusion(entries: Tensor, exclusive: Tensor, present: Tensor) -> Tensor:
    """The largest sum over a group's excluding pairs, found without the pairs.

    It is the largest exclusive entry plus the largest of all the others. Tied entries share the gradient.
    entries (..., groups, width, columns), masks (groups, width, 1) -> (..., groups, columns)
    """
    candidates = entries.where(exclusive, -torch.inf)
    first = candidates.amax(dim=-2, keepdim=True)
    leaders = candidates == first
    sole_leader = leaders & (leaders.sum(dim=-2, keepdim=True, dtype=entries.dtype) == 1)
    return first.squeeze(-2) + entries.where(present & ~sole_leader, -torch.inf).amax(dim=-2)


def _both_signs(values: Tensor) -> Tensor:
    """stack([values, −values]), as a product: the compiler vectorises that, and not a concatenation."""
    signs = 1 - 2 * torch.arange(2, dtype=values.dtype, device=values.device)
    return signs.view(2, *[1] * values.ndim) * values


def _worst(matrix: Tensor, violations: list[Tensor]) -> Tensor:
    """Each column's worst violation, for S and for −S. Each of `violations` is (2, any, m). -> (2, m)"""
    worst = [part.amax(dim=1) for part in violations if part.shape[1]]
    return torch.stack(worst).amax(dim=0) if worst else matrix.new_zeros(2, len(matrix))


def _size(group: "ExclusionGroup") -> int:
    return len(group.exclusive) + len(group.overlapping)


def _pairs(group: "ExclusionGroup") -> np.ndarray:
    members = np.r_[group.exclusive, group.overlapping]
    pairs = np.transpose(np.triu_indices(len(members), 1))
    return members[pairs[pairs[:, 0] < len(group.exclusive)]]


def _of_similar_size(groups: Sequence["ExclusionGroup"]) -> list[list["ExclusionGroup"]]:
    tables: list[list[ExclusionGroup]] = []
    members = 0
    for group in sorted(groups, key=_size, reverse=True):
        members += _size(group)
        if not tables or _size(tables[-1][0]) * (len(tables[-1]) + 1) > MOST_PADDING * members:
            tables.append([])
            members = _size(group)
        tables[-1].append(group)
    return tables


class GroupTable(nn.Module):
    """Exclusion groups, padded to one width."""

    members: Tensor
    exclusive: Tensor
    present: Tensor

    def __init__(self, groups: Sequence["ExclusionGroup"]) -> None:
        super().__init__()
        width = max(map(_size, groups))
        members = np.stack([np.resize(np.r_[group.exclusive, group.overlapping], width) for group in groups])
        slots = np.arange(width)[:, None]
        tables = {
            "members": members,
            "exclusive": np.stack([slots < len(group.exclusive) for group in groups]),
            "present": np.stack([slots < _size(group) for group in groups]),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def forward(self, matrix: Tensor) -> Tensor:
        entries = matrix.index_select(0, self.members.flatten()).unflatten(0, self.members.shape)
        return largest_exclusion(_both_signs(entries), self.exclusive, self.present)


class DenseClasses(ClassMatrix):
    """A class matrix with all (m, m) offsets, whose diagonal is ignored."""

    identity: Tensor
    implications: Tensor
    exclusion_pairs: Tensor

    def __init__(self, relations: "Relations", gain: float = 1.0) -> None:
        super().__init__((relations.node_count, relations.node_count), gain)
        self.register_buffer("identity", torch.eye(relations.node_count), persistent=False)
        small = [_pairs(group) for group in relations.exclusion_groups if _size(group) <= MOST_LISTED]
        pairs = np.concatenate([relations.exclusion_pairs, *small])
        self.register_buffer("implications", torch.tensor(relations.implications), persistent=False)
        self.register_buffer("exclusion_pairs", torch.tensor(pairs), persistent=False)
        large = [group for group in relations.exclusion_groups if _size(group) > MOST_LISTED]
        groups = [group for group in large if len(group.exclusive)]
        self.groups = nn.ModuleList(GroupTable(table) for table in _of_similar_size(groups))

    def matrix(self) -> Tensor:
        return self.offsets * (self.gain * (1 - self.identity)) + self.identity

    def assign(self, off_diagonal: Tensor) -> None:
        self.offsets.copy_(off_diagonal / self.gain)

    def violations(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        matrix = self.matrix().to(dtype)
        child, parent = (matrix.index_select(0, ends) for ends in self.implications.T)
        left, right = (matrix.index_select(0, ends) for ends in self.exclusion_pairs.T)
        implied = _worst(matrix, [_both_signs(child - parent)])
        excluded = _worst(matrix, [_both_signs(left + right), *(table(matrix) for table in self.groups)])
        return torch.stack([implied, excluded], dim=1), matrix.square().sum()
