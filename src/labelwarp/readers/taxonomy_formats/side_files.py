"""The files that may come with a taxonomy: names for its ids, and aliases for its nodes."""

import re
from pathlib import Path

from labelwarp.errors import LabelwarpError, suggestion
from labelwarp.readers import text
from labelwarp.readers.taxonomy_formats import columns
from labelwarp.readers.taxonomy_formats.draft import Draft, Source, is_comment
from labelwarp.taxonomy.names import folded


def read_names(path: Path, draft: Draft) -> dict[str, str]:
    """`id name` lines, or a table or mapping with ids and names in either order."""
    pairs = _read_pairs(path)
    if not text.is_workbook(path):
        # Names such as `tench, Tinca tinca` hold commas, so an id and a space is tried as well.
        lines = [
            fields for line in text.read_text(path).split("\n") if len(fields := line.split(None, 1)) == 2
        ]
        pairs = max(pairs, [(a, text.clean(b)) for a, b in lines], key=lambda found: _known(found, draft))
    pairs = max(pairs, [(b, a) for a, b in pairs], key=lambda found: _known(found, draft))
    if not _known(pairs, draft):
        example = next(iter(draft.nodes), "7")
        raise LabelwarpError(f"{path} names none of the ids. Write lines such as `{example} tiger`.")
    names: dict[str, str] = {}
    for node, name in pairs:
        if node in draft.nodes and names.setdefault(node, name) != name:
            raise LabelwarpError(f"{path} names {node!r} both {names[node]!r} and {name!r}. Keep one.")
    return names


def read_aliases(path: Path, draft: Draft, *, new_nodes: bool = False) -> list[tuple[str, str]]:
    """(node, alias) from the first two columns of a table, in either order, or from a mapping."""
    nodes = (
        {folded(name): name for name in draft.nodes} | draft.aliases | {name: name for name in draft.nodes}
    )

    def find(name: str) -> str | None:
        return nodes.get(name) or nodes.get(folded(name))

    pairs = _read_pairs(path)
    if pairs and not any(map(find, pairs[0])) and any(map(_is_heading, pairs[0])):
        pairs = pairs[1:]
    if sum(find(b) is not None for _, b in pairs) > sum(find(a) is not None for a, _ in pairs):
        pairs = [(b, a) for a, b in pairs]
    if not pairs:
        raise LabelwarpError(f"{path} has no aliases. Write lines such as `maple,maple_tree`.")
    for node, alias in pairs:
        if not new_nodes and find(node) is None:
            hint = suggestion(node, draft.nodes) or " Remove that line."
            raise LabelwarpError(f"{path} gives the alias {alias!r} to {node!r}, which is no node.{hint}")
    return [(find(node) or node, alias) for node, alias in pairs]


def _read_pairs(path: Path) -> list[tuple[str, str]]:
    source = Source(path)
    if source.suffix in (".json", ".yaml", ".yml") and isinstance(source.document, dict):
        lists = {key: value if isinstance(value, list) else [value] for key, value in source.document.items()}
        rows = [[key, value] for key, values in lists.items() for value in values if isinstance(value, str)]
    else:
        rows = [row for row in text.read_rows(path) if not is_comment(row[0])]
        filled = [column for column in zip(*rows, strict=True) if any(column)]
        rows = [list(row) if len(row) > 1 else row[0].split(None, 1) for row in zip(*filled, strict=True)]
    pairs = [(text.clean(row[0]), text.clean(row[1])) for row in rows if len(row) > 1]
    return [pair for pair in pairs if all(pair)]


def _known(pairs: list[tuple[str, str]], draft: Draft) -> int:
    return sum(first in draft.nodes for first, _ in pairs)


def _is_heading(cell: str) -> bool:
    return any(columns.role(word) for word in re.split(r"[\s_]+", cell))
