"""S with every off-diagonal entry trainable, and the two numbers through which it reaches the solve."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from labelwarp.taxonomy import ExclusionGroup, Relations

# Groups share one padded table while it stays at least a third full: fewer tables, smaller graphs.
MOST_PADDING = 3


def largest_exclusion(entries: Tensor, exclusive: Tensor, present: Tensor) -> Tensor:
    """The largest sum over a group's excluding pairs, found without the pairs.

    It is the largest exclusive entry plus the largest of all the others. Tied entries share the gradient.
    entries (groups, width, columns), masks (groups, width, 1) -> (groups, columns)
    """
    first = entries.where(exclusive, -torch.inf).amax(dim=1)
    leaders = exclusive & (entries == first[:, None])
    others = present & ~(leaders & (leaders.sum(dim=1, keepdim=True) == 1))
    return first + entries.where(others, -torch.inf).amax(dim=1)


def _size(group: "ExclusionGroup") -> int:
    return len(group.exclusive) + len(group.overlapping)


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

    def forward(self, columns: Tensor) -> Tensor:
        entries = columns.index_select(0, self.members.flatten()).unflatten(0, self.members.shape)
        return largest_exclusion(entries, self.exclusive, self.present)


class DenseClasses(nn.Module):
    """S/a = I + B, with B (m, m). B's diagonal is ignored, which ties that of S."""

    implications: Tensor
    exclusion_pairs: Tensor

    def __init__(self, relations: "Relations") -> None:
        super().__init__()
        self.offsets = nn.Parameter(torch.zeros(relations.node_count, relations.node_count))
        for name in ("implications", "exclusion_pairs"):
            self.register_buffer(name, torch.tensor(getattr(relations, name).T.copy()), persistent=False)
        groups = [group for group in relations.exclusion_groups if len(group.exclusive) and _size(group) > 1]
        self.groups = nn.ModuleList(GroupTable(table) for table in _of_similar_size(groups))

    def matrix(self) -> Tensor:
        """S/a, (m, m)."""
        diagonal = torch.eye(len(self.offsets), dtype=torch.bool, device=self.offsets.device)
        return self.offsets.masked_fill(diagonal, 1.0)

    def assign(self, offsets: Tensor) -> None:
        """Set B from an (m, m) matrix with a zero diagonal."""
        self.offsets.copy_(offsets)

    def forward(self, dtype: torch.dtype) -> Tensor:
        """(c₊, c₋) / ‖S‖²: equation 8 summed over the columns of S and of −S. -> (2,)"""
        matrix = self.matrix().to(dtype)
        columns = torch.cat([matrix, -matrix], dim=1)
        child, parent = (columns.index_select(0, ends) for ends in self.implications)
        left, right = (columns.index_select(0, ends) for ends in self.exclusion_pairs)
        hinge = columns.new_zeros(1, columns.shape[1])
        implied = torch.cat([hinge, child - parent]).amax(dim=0)
        excluded = torch.cat([hinge, left + right, *(table(columns) for table in self.groups)]).amax(dim=0)
        return (implied.square() + excluded.square()).view(2, -1).sum(dim=1) / matrix.square().sum()
