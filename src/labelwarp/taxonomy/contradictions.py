"""Exclusions that no class can obey."""

from collections.abc import Sequence
from functools import lru_cache

from labelwarp.errors import listed
from labelwarp.taxonomy.dag import Dag, Pair, reachable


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
        classes = "1 leaf class is" if len(leaves) == 1 else f"{len(leaves):,} leaf classes are"
        problems.append(
            f"{fault}, so {classes} unsatisfiable: {listed(leaves, 5)}. "
            "Remove the exclusion or an implication."
        )
    return problems
