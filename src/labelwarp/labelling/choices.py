"""The answers that the page offers: every class, and every group of them."""

import re
from typing import NamedTuple

from labelwarp.errors import LabelwarpError
from labelwarp.readers.marks import is_no_class
from labelwarp.readers.roles import UNLABELLED, Roles
from labelwarp.readers.words import clean
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.labels import spelling

_LONGEST_NAME = 200


class ClassChoice(NamedTuple):
    label: str
    """As the table spells it."""
    title: str
    trail: tuple[str, ...]
    """The nodes above it, top first."""
    classes: int
    """More than 1 for a coarse answer."""


def choices_of(classes: Classes, *, nested_labels: bool) -> dict[str, ClassChoice]:
    """By label, in the order of the tree. Where the labels' nesting is the taxonomy, a group is a path."""
    taxonomy, name_at = classes.taxonomy, classes.name_at
    found: dict[str, ClassChoice] = {}
    waiting: list[tuple[str, tuple[str, ...]]] = [(root, ()) for root in sorted(taxonomy.roots, reverse=True)]
    while waiting:
        node, trail = waiting.pop()
        if node in found or not (members := classes.below.get(node)):
            continue
        title = node.rpartition("/")[2] if trail else node
        label = name_at.get(node, "/".join((*trail, title)) if nested_labels else node)
        found[node] = ClassChoice(label, title, trail, 1 if node in name_at else max(len(members), 2))
        waiting += [(child, (*trail, title)) for child in sorted(taxonomy.children(node), reverse=True)]
    for node, name in name_at.items():  # reached only as another's equivalent
        found.setdefault(node, ClassChoice(name, node, (), 1))
    return {choice.label: choice for choice in found.values()}


def new_choice(name: str, group: str, choices: dict[str, ClassChoice], *, nested_labels: bool) -> ClassChoice:
    """A class that the user adds, under `group` or at the top. Only nested labels can start a new group."""
    name, trail = _new_name(name, choices), tuple[str, ...]()
    if (group := clean(group)) in choices and choices[group].classes > 1:
        trail = (*choices[group].trail, choices[group].title)
    elif group in choices or (group and not nested_labels):
        raise LabelwarpError(f"{group} is no group of classes. Choose another, or none.")
    elif group:
        trail = (_new_name(group, choices),)
    return ClassChoice(f"{group}/{name}" if group else name, name, trail, 1)


def _new_name(name: str, choices: dict[str, ClassChoice]) -> str:
    name = clean(name)
    if not name or len(name) > _LONGEST_NAME or re.search(r"[/\\;|\x00-\x1f]|^\[", name):
        raise LabelwarpError(
            f"A name has 1 to {_LONGEST_NAME} characters, without / \\ ; or |, and no [ in front."
        )
    if is_no_class(name) or Roles(None).of(name) == UNLABELLED:
        raise LabelwarpError(f"{name} would be read as no class at all. Give another name.")
    if same := [each.title for each in choices.values() if spelling(each.title) == spelling(name)]:
        raise LabelwarpError(f"{same[0]} exists already. Search for it, or give another name.")
    return name
