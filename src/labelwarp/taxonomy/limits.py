"""The sizes past which a graph is refused, before it can exhaust time or memory."""

from labelwarp.errors import require_at_most

NODES = 200_000
DEPTH = 200
OVERLAPPING_SIBLINGS = 5_000


def require_few_nodes(count: int) -> None:
    require_at_most(count, NODES, "nodes", "Cut the taxonomy down to the branches that you use.")


def require_shallow(depth: int) -> None:
    require_at_most(depth, DEPTH, "levels", "Remove some of the levels in between.")
