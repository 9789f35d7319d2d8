"""The files that may come with a taxonomy: names for its ids, and aliases for its nodes."""

import re

from labelwarp.errors import LabelwarpError, suggestion
from labelwarp.readers.documents import as_list
from labelwarp.readers.file import File
from labelwarp.readers.taxonomy_formats import columns
from labelwarp.readers.taxonomy_formats.draft import Draft
from labelwarp.readers.words import clean
from labelwarp.taxonomy.names import folded


def read_names(file: File, draft: Draft) -> dict[str, str]:
    """Read the ids' names from `id name` lines, or from a table or mapping in either order."""
    pairs = _read_pairs(file)
    if not file.is_workbook:
        # Names such as `tench, Tinca tinca` hold commas, so an id and a space is tried as well.
        lines = [fields for _, line in file.lines if len(fields := line.split(None, 1)) == 2]
        pairs = max(pairs, [(a, clean(b)) for a, b in lines], key=lambda found: _known(found, draft))
    pairs = max(pairs, [(b, a) for a, b in pairs], key=lambda found: _known(found, draft))
    if not _known(pairs, draft):
        example = next(iter(draft.nodes), "7")
        raise LabelwarpError(f"{file.path} names none of the ids. Write lines such as `{example} tiger`.")
    names: dict[str, str] = {}
    for node, name in pairs:
        if node in draft.nodes and names.setdefault(node, name) != name:
            raise LabelwarpError(f"{file.path} names {node!r} both {names[node]!r} and {name!r}. Keep one.")
    return names


def add_aliases(file: File, draft: Draft, *, new_nodes: bool = False) -> None:
    """Take nodes and aliases from the first two columns of a table, in either order, or from a mapping."""
    nodes = (
        {folded(name): name for name in draft.nodes} | draft.aliases | {name: name for name in draft.nodes}
    )

    def find(name: str) -> str | None:
        return nodes.get(name) or nodes.get(folded(name))

    pairs = _read_pairs(file)
    if pairs and not any(map(find, pairs[0])) and any(map(_is_heading, pairs[0])):
        pairs = pairs[1:]
    if sum(find(b) is not None for _, b in pairs) > sum(find(a) is not None for a, _ in pairs):
        pairs = [(b, a) for a, b in pairs]
    if not pairs:
        raise LabelwarpError(f"{file.path} has no aliases. Write lines such as `maple,maple_tree`.")
    for node, alias in pairs:
        if not new_nodes and find(node) is None:
            hint = suggestion(node, draft.nodes) or " Remove that line."
            raise LabelwarpError(
                f"{file.path} gives the alias {alias!r} to {node!r}, which is no node.{hint}"
            )
        draft.add(node := find(node) or node)
        draft.add_alias(alias, node)


def _read_pairs(file: File) -> list[tuple[str, str]]:
    if file.suffix in (".json", ".yaml", ".yml") and isinstance(file.document, dict):
        items = ([key, item] for key, value in file.document.items() for item in as_list(value))
        rows = [row for row in items if isinstance(row[1], str)]
    else:
        filled = [column for column in zip(*file.rows, strict=True) if any(column)]
        rows = [list(row) if len(row) > 1 else row[0].split(None, 1) for row in zip(*filled, strict=True)]
    pairs = [(clean(row[0]), clean(row[1])) for row in rows if len(row) > 1]
    return [pair for pair in pairs if all(pair)]


def _known(pairs: list[tuple[str, str]], draft: Draft) -> int:
    return sum(first in draft.nodes for first, _ in pairs)


def _is_heading(cell: str) -> bool:
    return any(columns.role(word) for word in re.split(r"[\s_]+", cell))
