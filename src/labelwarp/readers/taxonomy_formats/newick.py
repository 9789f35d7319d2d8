"""Newick trees. Branch lengths, support values and comments are passed over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from labelwarp.errors import LabelwarpError
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.readers.words import clean
from labelwarp.taxonomy import limits

_TOKEN = re.compile(r"\[[^\[\]]*\]|'(?:[^']|'')*+'|:[^,();\[]*|[^,();:\['][^,();:\[]*|.", re.DOTALL)
_SUPPORT = re.compile(r"[\d./]+")


@dataclass
class _Clade:
    name: str = ""
    children: list["_Clade"] = field(default_factory=list)


def recognises(source: Source) -> bool:
    if source.suffix in (".nwk", ".newick", ".tre", ".nhx"):
        return True
    if source.is_workbook or not re.match(r"\s*(\[[^\]]*\]\s*)?\(", source.text):
        return False
    return source.text.rstrip().endswith((";", ")"))


def read(source: Source) -> Draft:
    clades = _parse("".join(line for _, line in source.lines))  # long trees are wrapped even inside names
    inner = [clade for clade in clades if clade.children]
    labels = [clade.name for clade in inner if clade.name]
    # Numbers are ids if the root has one too and none repeats, and otherwise support values.
    if all(map(_SUPPORT.fullmatch, labels)) and (not clades[0].name or len(set(labels)) < len(labels)):
        for clade in inner:
            clade.name = ""
    if any(not clade.name and not clade.children for clade in clades):
        raise LabelwarpError("A leaf of the Newick tree has no name. Look for a doubled comma.")
    return Draft.from_paths(_paths(clades[0], ()))


def _parse(text: str) -> list[_Clade]:
    """Every clade of the one tree, the root first."""
    clades = [_Clade()]
    open_clades = [clades[0]]
    tokens = (match[0].strip() for match in _TOKEN.finditer(text))
    for token in tokens:
        if token in ("[", "'"):
            raise LabelwarpError(f"The Newick tree has a {token} that is never closed. Close it.")
        if token == ";":
            if any(rest and rest[0] != "[" for rest in tokens):
                raise LabelwarpError("The file goes on after the Newick tree's ';'. Keep one tree in it.")
            break
        if token in (",", ")"):
            open_clades.pop()
            if not open_clades:
                raise LabelwarpError(f"The Newick tree has a {token!r} outside its brackets. Add a '('.")
        if token in ("(", ","):
            clades.append(_Clade())
            open_clades[-1].children.append(clades[-1])
            open_clades.append(clades[-1])
            limits.require_shallow(len(open_clades))
            limits.require_few_nodes(len(clades))
        elif token and token[0] not in ")[:":
            open_clades[-1].name += clean(token[1:-1].replace("''", "'") if token[0] == "'" else token)
    if len(open_clades) > 1:
        raise LabelwarpError("The Newick tree ends before its brackets close. Is the file cut short?")
    return clades


def _paths(clade: _Clade, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Yield the path to each clade. An unnamed one is called after its end leaves: `Taxus + Torreya`."""
    name = clade.name
    if not name:
        first = last = clade
        while first.children or last.children:
            first, last = (first.children or [first])[0], (last.children or [last])[-1]
        name = f"{first.name} + {last.name}"
    yield (*above, name)
    for child in clade.children:
        yield from _paths(child, (*above, name))
