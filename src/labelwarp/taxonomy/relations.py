"""Relations as index arrays, with siblings kept as groups instead of pairs; and their contradictions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from labelwarp.errors import counted, listed, require_at_most
from labelwarp.taxonomy import limits
from labelwarp.taxonomy.dag import Dag, Pair, adjacency, reachable

Indices = NDArray[np.int64]
Subsets = dict[int, set[tuple[int, ...]]]  # for the number of a sibling group, some subsets of its members


@dataclass(frozen=True, eq=False)
class ExclusionGroup:
    """Every member of `exclusive` excludes every other member of both arrays.

    The group says nothing of two members of `overlapping`: siblings that share a descendant with some
    sibling, or that an earlier group already relates.
    """

    exclusive: Indices
    overlapping: Indices

    @property
    def pair_count(self) -> int:
        size = len(self.exclusive)
        return size * (size - 1) // 2 + size * len(self.overlapping)


@dataclass(frozen=True, eq=False)
class Relations:
    """Each exclusion is in exactly one place: in `exclusion_pairs`, or in one group."""

    node_count: int
    implications: Indices  # (k, 2): child, parent; an equivalence is there in both directions
    exclusion_pairs: Indices  # (p, 2)
    exclusion_groups: tuple[ExclusionGroup, ...]

    @property
    def exclusion_count(self) -> int:
        return len(self.exclusion_pairs) + sum(group.pair_count for group in self.exclusion_groups)

    def all_exclusions(self) -> Indices:
        """(exclusion_count, 2), sorted. Quadratic in the number of siblings."""
        pairs = [self.exclusion_pairs]
        for group in self.exclusion_groups:
            members = np.concatenate([group.exclusive, group.overlapping])
            first, second = np.triu_indices(len(group.exclusive), 1, len(members))
            pairs.append(np.stack([members[first], members[second]], axis=1))
        return _distinct(pairs, self.node_count)


def build_relations(
    dag: Dag, explicit: Sequence[Pair], overlaps: Sequence[Sequence[int]], siblings_exclude: bool
) -> Relations:
    count = len(dag.up)
    siblings = dag.sibling_groups() if siblings_exclude else []
    memberships = _memberships(siblings, count)
    compatible = compatible_siblings(dag, overlaps) if siblings_exclude else {}
    groups: dict[int, ExclusionGroup] = {}
    exclusive_in: list[set[int]] = []
    pairs = []
    for number, members in enumerate(siblings):
        met_before = (met for other, met in _by_group(members, memberships) if other < number)
        exempt = [*compatible.get(number, ()), *met_before]
        overlapping = np.array(sorted(set().union(*exempt)), dtype=np.int64)
        exclusive_in.append(set(members).difference(*exempt))
        if exempt:
            pairs.append(_pairs_except(overlapping, exempt))
        if exclusive_in[number]:
            groups[number] = ExclusionGroup(np.array(sorted(exclusive_in[number]), np.int64), overlapping)

    def in_a_group(a: int, b: int) -> bool:
        common = set(memberships[a]).intersection(memberships[b])
        return a != b and any(a in exclusive_in[number] or b in exclusive_in[number] for number in common)

    pairs.append(_as_pairs([pair for pair in explicit if not in_a_group(*pair)]))
    return Relations(count, _as_pairs(dag.implications), _distinct(pairs, count), tuple(groups.values()))


def contradictions(names: Sequence[str], dag: Dag, exclusions: Sequence[Pair]) -> list[str]:
    """Describe each declared exclusion that a class cannot obey. Those between siblings always hold."""

    @lru_cache(maxsize=256)
    def below(node: int) -> frozenset[int]:
        return frozenset(reachable([node], dag.down))

    problems = []
    for a, b in exclusions:
        both = below(a) & below(b)
        if not both:
            continue
        if b in both:
            a, b = b, a
        if a == b:
            fault = f"{names[a]!r} excludes itself"
        elif a in both:
            fault = f"{names[a]!r} both implies and excludes {names[b]!r}"
        else:
            fault = f"{names[a]!r} and {names[b]!r} exclude each other yet share a descendant"
        leaves = [names[node] for node in sorted(both) if not dag.children[node]]
        classes = counted(len(leaves), "leaf class is", "leaf classes are")
        problems.append(
            f"{fault}, so {classes} unsatisfiable: {listed(leaves, 5)}. "
            "Remove the exclusion or an implication."
        )
    return problems


def compatible_siblings(dag: Dag, overlaps: Sequence[Sequence[int]]) -> Subsets:
    """The subsets of each sibling group that can hold together.

    Two lines of descent can first meet only at a node that implies several others or has an equivalent,
    so only those are followed upwards, and a tree costs nothing.
    """
    junctions = [[node] for node, above in enumerate(dag.up) if len(above) > 1 or above != dag.parents[node]]
    memberships = _memberships(dag.sibling_groups(), len(dag.up))
    subsets: Subsets = defaultdict(set)
    for starts in (*junctions, *overlaps):
        for number, members in _by_group(reachable(starts, dag.up), memberships):
            subsets[number].add(members)
    return subsets


def _memberships(groups: Sequence[Sequence[int]], count: int) -> list[list[int]]:
    return adjacency(count, ((node, number) for number, members in enumerate(groups) for node in members))


def _by_group(nodes: Iterable[int], memberships: list[list[int]]) -> list[tuple[int, tuple[int, ...]]]:
    """Each group that holds several of the nodes, with those nodes."""
    found = defaultdict(list)
    for node in nodes:
        for number in memberships[node]:
            found[number].append(node)
    return [(number, tuple(sorted(members))) for number, members in found.items() if len(members) > 1]


def _pairs_except(members: Indices, exempt: Sequence[Sequence[int]]) -> Indices:
    """The pairs of sorted `members` that no exempt subset holds."""
    if any(len(subset) == len(members) for subset in exempt):
        return _as_pairs([])
    require_at_most(
        len(members),
        limits.OVERLAPPING_SIBLINGS,
        "siblings that share descendants under one parent",
        "Divide them among several parents.",
    )
    excluding = ~np.tri(len(members), dtype=bool)
    for subset in exempt:
        positions = np.searchsorted(members, subset)
        excluding[np.ix_(positions, positions)] = False
    return members[np.argwhere(excluding)]


def _as_pairs(pairs: Sequence[Pair]) -> Indices:
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def _distinct(arrays: Sequence[Indices], count: int) -> Indices:
    pairs = np.concatenate(arrays)
    codes = np.sort(pairs.min(axis=1) * count + pairs.max(axis=1))
    return np.stack(np.divmod(codes[np.diff(codes, prepend=-1) > 0], count), axis=1)
