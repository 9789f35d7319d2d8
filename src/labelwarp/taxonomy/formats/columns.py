"""What the names of columns, and of the keys of records, mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

_PARENT = {"parent", "parents", "broader", "hypernym", "hypernyms", "superclass", "supercategory", "isa"}
_CHILD = {"child", "children", "narrower", "hyponym", "hyponyms", "subclass", "subclasses", "subcategory"}
_CHILD |= {"subcategories"}
_ID = {"id", "ids", "code", "key", "wnid", "uid", "identifier", "index"}
_NAME = {"name", "names", "label", "title", "text", "term"}
_THING = {"class", "category", "node", "taxon", "tax", "concept", "synset", "item"}
_NAME_FILLER = {"display", "scientific", "pref", "preferred"}
_RANKS = {"domain", "kingdom", "phylum", "division", "class", "order", "family", "tribe", "genus", "species"}
_RANKS |= {"variety", "department", "section", "segment", "category", "group", "type", "product", "breed"}
_RANKS |= {"coarse", "fine", "root", "leaf", "top", "level", "rank", "tier", "l", "lvl", "cat", "grandparent"}
_REMARKS = {"note", "notes", "comment", "comments", "description", "remark", "remarks", "count", "images"}
_REMARKS |= {"url", "source", "author", "date", "common", "vernacular", "definition", "unnamed", "number"}


@lru_cache(maxsize=4096)
def _words(header: str) -> frozenset[str]:
    """`parentID`, `Parent id` and `parent_id` have the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\(.*\)", "", header[:100])).lower()
    return frozenset(re.findall(r"[^\W\d_]+", re.sub(r"\b(sub|super|is)[\s_-]+", r"\1", spaced)))


@lru_cache(maxsize=4096)
def role(header: str) -> str | None:
    """`parent`, `parent id`, `child`, `child id`, `id`, `name`, `path`, `alias`, or None."""
    words = _words(header)
    rest = words - _ID - _NAME - _THING - _NAME_FILLER
    for kind, vocabulary in (("parent", _PARENT), ("child", _CHILD)):
        if rest and rest <= vocabulary:
            return f"{kind} id" if words & _ID else kind
    if rest and rest <= {"path", "lineage", "hierarchy", "breadcrumb", "taxonomy", "full"}:
        return "path"
    if rest and rest <= {"alias", "aliases", "synonym", "synonyms", "folder"}:
        return "alias"
    if rest or not words:
        return None
    return "id" if words & _ID else "name"


def is_rank(header: str) -> bool:
    """Whether this names a level: `genus`, `subfamily`, `Level 2`, `coarse_label`."""
    words = {re.sub(r"^(sub|super|infra)+", "", word) for word in _words(header) - _NAME}
    numbered = bool(re.search(r"\d", header))
    return bool(words) and words <= _RANKS and (numbered or not words <= {"l", "cat"})


def rank_order(header: str) -> int | None:
    """The place of a biological rank, top first."""
    ranks = ("domain", "kingdom", "phylum", "class", "order", "family", "genus", "species")
    return next((place for place, rank in enumerate(ranks) if _words(header) == {rank}), None)


def is_remark(header: str) -> bool:
    """Whether a column beside the ranks holds something else."""
    return bool(_words(header) & (_REMARKS | _ID)) or role(header) == "alias" or header == "#"


@dataclass(frozen=True)
class EdgeHeader:
    parent_first: bool | None  # None: the header does not say


def edge_header(names: Sequence[str]) -> EdgeHeader | None:
    """What a first pair says of the direction, or None if it is not a header."""
    first, second = ((role(name) or "").split(" ")[0] for name in names)
    if first and second and first != second and {first, second} & {"parent", "child"}:
        return EdgeHeader(first == "parent" or second == "child")
    if {name.lower() for name in names} in ({"source", "target"}, {"from", "to"}):
        return EdgeHeader(None)
    return None
