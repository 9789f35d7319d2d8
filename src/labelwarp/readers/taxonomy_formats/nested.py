"""Nested YAML or JSON: each name maps to its children. A name under several parents is one node."""

from difflib import get_close_matches
from typing import Any

from labelwarp.errors import LabelwarpError, suggestion
from labelwarp.readers.documents import as_list, scalar
from labelwarp.readers.taxonomy_formats import edges, paths
from labelwarp.readers.taxonomy_formats.draft import Draft, Source

_SECTIONS = ("tree", "exclusions", "equivalences", "overlaps", "aliases", "siblings_exclude")


def recognises(source: Source) -> bool:
    return source.is_document


def has_sections(document: Any) -> bool:
    """Whether the document wraps its tree in `tree`. Beside other classes, `tree` is a class."""
    if not isinstance(document, dict) or "tree" not in document:
        return False
    return len(document) == 1 or any(get_close_matches(key, _SECTIONS[1:], cutoff=0.85) for key in document)


def read(source: Source) -> Draft:
    document = source.document
    if not has_sections(document):
        return _read_tree(document, source)
    for key in document:
        if key not in _SECTIONS:
            known = ", ".join(_SECTIONS)
            raise LabelwarpError(f"Unknown section {key!r}.{suggestion(key, _SECTIONS)} Sections: {known}.")
    draft = _read_tree(document["tree"], source)
    draft.exclusions += _links(draft, document, "exclusions")
    draft.overlaps += _links(draft, document, "overlaps")
    draft.equivalences += _links(draft, document, "equivalences")
    aliases = document.get("aliases") or {}
    if not isinstance(aliases, dict):
        raise LabelwarpError("Write aliases as a mapping, such as `dog: [hound, doggy]`.")
    for node, others in aliases.items():
        for alias in as_list(others):
            draft.add_alias(scalar(alias), _known(draft, node, "aliases"))
    switch = scalar(document.get("siblings_exclude", True)).lower()
    if switch not in ("true", "false"):
        raise LabelwarpError(f"siblings_exclude is {switch!r}. Write true or false.")
    draft.siblings_exclude = switch == "true"
    return draft


def _read_tree(tree: Any, source: Source) -> Draft:
    if isinstance(tree, str):
        raise LabelwarpError(
            "This is one piece of text and no tree. End each name that has children with a colon, "
            "or give --format outline."
        )
    if isinstance(tree, list) and all(isinstance(item, str) for item in tree) and " > " in "".join(tree):
        return paths.from_lines([scalar(item) for item in tree], source.parent_first)
    values = list(tree.values()) if isinstance(tree, dict) else []
    # `dog: animal`, or the reverse
    if any(values) and all(isinstance(value, str | None) for value in values):
        pairs = [(scalar(key), scalar(value) if value else "") for key, value in tree.items()]
        return edges.from_pairs(pairs, source)
    draft = Draft()
    _add(draft, tree, None, {})
    if source.parent_first is False:
        draft.implications = [link[::-1] for link in draft.implications]
    return draft


def _add(draft: Draft, branch: Any, parent: str | None, only_child: dict[str, str]) -> None:
    if isinstance(branch, dict):
        for key, children in branch.items():
            has_one_value = parent and children and isinstance(children, str)
            if has_one_value and only_child.setdefault(key, children) != children:
                raise LabelwarpError(
                    f"{key!r} has a value under each of several names, as an attribute has. Remove the "
                    "attributes; or, if it is a class, put its children in brackets."
                )
            draft.add(name := scalar(key), parent)
            _add(draft, children, name, only_child)
    elif isinstance(branch, list):
        for item in branch:
            _add(draft, item, parent, only_child)
    elif branch not in (None, ""):
        draft.add(scalar(branch), parent)


def _links(draft: Draft, document: dict[str, Any], section: str) -> list[list[str]]:
    links = document.get(section) or []
    if not isinstance(links, list) or not all(isinstance(link, list) and len(link) > 1 for link in links):
        raise LabelwarpError(f"Write {section} as a list of pairs, such as `[[cat, dog]]`.")
    return [[_known(draft, name, section) for name in link] for link in links]


def _known(draft: Draft, value: Any, section: str) -> str:
    if (name := scalar(value)) not in draft.nodes:
        hint = suggestion(name, draft.nodes) or " Add it there."
        raise LabelwarpError(f"{name!r} is in {section} but not in the tree.{hint}")
    return name
