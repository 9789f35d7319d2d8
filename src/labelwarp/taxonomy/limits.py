"""The sizes past which input is refused, before it can exhaust time or memory."""

from labelwarp.errors import LabelwarpError

TAXONOMY_BYTES = 64 * 2**20
TEXT_BYTES = 256 * 2**20  # also what a workbook may unpack to
TABLE_CELLS = 20_000_000
DOCUMENT_VALUES = 2_000_000  # of a YAML file, with its aliases expanded
NODES = 200_000
DEPTH = 200
OVERLAPPING_SIBLINGS = 5_000


def require_at_most(found: int, most: int, what: str, remedy: str) -> None:
    if found > most:
        raise LabelwarpError(f"Too many {what}: the limit is {most:,}. {remedy}")


def require_few_nodes(count: int) -> None:
    require_at_most(count, NODES, "nodes", "Cut the taxonomy down to the branches that you use.")


def require_shallow(depth: int) -> None:
    require_at_most(depth, DEPTH, "levels", "Remove some of the levels in between.")
