"""What the names of columns, and of the keys of records, mean."""

import re
from collections.abc import Sequence
from functools import lru_cache

from labelwarp.readers.words import words

ID_LINKS = {"parent id", "child id"}
LINKS = {"parent", "child", *ID_LINKS}

_PARENT = {"parent", "parents", "broader", "hypernym", "hypernyms", "superclass", "supercategory", "isa"}
_CHILD = {"child", "children", "narrower", "hyponym", "hyponyms", "subclass", "subclasses", "subcategory"}
_CHILD |= {"subcategories"}
_ID = {"id", "ids", "code", "key", "wnid", "uid", "identifier", "index"}
_NAME = {"name", "names", "label", "title", "text", "term"}
_THING = {"class", "category", "node", "taxon", "tax", "concept", "synset", "item"}
_NAME_FILLER = {"display", "scientific", "pref", "preferred", "usage", "sci", "latin", "unique"}
_LINNAEAN = ("domain", "kingdom", "phylum", "class", "order", "family", "tribe", "genus", "species")
_RANKS = {*_LINNAEAN, "division", "variety", "department", "section", "segment", "category", "group", "type"}
_RANKS |= {"product", "breed", "cultivar", "clade", "cat", "grandparent", "main"}
_RANKS |= {"coarse", "fine", "root", "leaf", "top", "level", "rank", "tier", "l", "lvl"}
_REMARKS = {"note", "notes", "comment", "comments", "description", "remark", "remarks", "count", "images"}
_REMARKS |= {"url", "source", "author", "date", "common", "vernacular", "definition", "unnamed", "number"}
_COMMON = {"common", "com", "vernacular", "english", "primary"}


@lru_cache(maxsize=4096)
def role(header: str) -> str | None:
    """Name a heading's role, or None: parent, parent id, child, child id, id, name, path or alias."""
    found = words(header)
    rest = found - _ID - _NAME - _THING - _NAME_FILLER
    for kind, vocabulary in (("parent", _PARENT), ("child", _CHILD)):
        if rest and rest <= vocabulary:
            return f"{kind} id" if found & _ID else kind
    if rest and rest <= {"path", "lineage", "hierarchy", "breadcrumb", "taxonomy", "full"}:
        return "path"
    if rest and rest <= {"alias", "aliases", "synonym", "synonyms", "folder"}:
        return "alias"
    if rest or not found:
        return None
    return "id" if found & _ID else "name"


def relative(header: str) -> str:
    """The role, whether it is given by name or by id."""
    return (role(header) or "").removesuffix(" id")


def is_rank(header: str) -> bool:
    """Whether this names a level: `genus`, `subfamily`, `Level 2`, `coarse_label`, `taxon_order_name`."""
    found = {re.sub(r"^(sub|super|infra)+", "", word) for word in words(header) - _NAME - {"taxon"}}
    return bool(found) and found <= _RANKS and (bool(re.search(r"\d", header)) or not found <= {"l", "cat"})


def rank_order(header: str) -> float | None:
    """A number that sorts ranks top first, where the name gives one: `genus`, `subfamily`, `Level 2`."""
    if len(found := words(header) - _NAME - {"taxon"}) == 1:
        for prefix, shift in (("", 0.0), ("super", -0.3), ("sub", 0.3), ("infra", 0.4)):
            if (word := min(found)).startswith(prefix) and (rank := word.removeprefix(prefix)) in _LINNAEAN:
                return _LINNAEAN.index(rank) + shift
    return float(number[0]) if (number := re.search(r"\d{1,3}", header)) else None


def is_lowest(header: str) -> bool:
    lowest = words(header) & {"species", "breed", "fine", "leaf", "product"}
    return is_rank(header) and bool(lowest) and "group" not in words(header)


def names_class(header: str) -> bool:
    return (role(header) == "name" and not is_rank(header)) or (
        is_species_name(header) and not words(header) & _ID
    )


def is_species_name(header: str) -> bool:
    return "name" in words(header) and bool(words(header) & (_COMMON | {"scientific", "sci", "latin"}))


def preference(header: str) -> tuple[bool, bool, int]:
    """Sorts the columns of one role: `name` before `label` and `common name`; `id` before `index`."""
    return bool(words(header) & _COMMON), not words(header) & {"name", "id"}, len(header)


def is_remark(header: str) -> bool:
    """Whether a column beside the ranks holds something else."""
    return bool(words(header) & (_REMARKS | _ID)) or role(header) == "alias" or header == "#"


def ends(header: Sequence[str]) -> list[int]:
    """The two columns of a graph tool's export, which does not say which end is the parent."""
    names = [name.lower() for name in header]
    for pair in (("source", "target"), ("from", "to")):
        if set(pair) <= set(names):
            return [names.index(name) for name in pair]
    return []


def is_plural(header: str) -> bool:
    return bool(words(header) & {"parents", "children", "ids", "hypernyms", "hyponyms", "subcategories"})


def split_list(cell: str) -> list[str]:
    return [item for item in re.split(r"\s*[,;|]\s*", cell) if item]
