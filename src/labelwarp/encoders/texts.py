"""The wordings under which a text encoder reads each class."""

import re
from collections.abc import Mapping

from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.names import spaced


def wordings(
    classes: Classes, descriptions: Mapping[str, str], *, use_names: bool = True
) -> dict[str, list[str]]:
    """Write each class's text in each wording. The labels later decide how much a wording counts."""
    names = list(map(spoken, classes.names, classes.nodes))
    found = {"name": list(map(name_prompt, names))}
    parents = [classes.taxonomy.parents(node)[:1] for node in classes.nodes]
    if any(parents):
        found["name and parent"] = [
            f"a photo of {name}, a type of {plain_words(parent[0])}." if parent else plain
            for name, parent, plain in zip(names, parents, found["name"], strict=True)
        ]
    if descriptions:
        found["description"] = [
            descriptions.get(name, plain) for name, plain in zip(classes.names, found["name"], strict=True)
        ]
    return {wording: texts for wording, texts in found.items() if use_names or wording == "description"}


def name_prompt(name: str) -> str:
    return f"a photo of a {name}."


def plain_words(name: str) -> str:
    """`Fruit/PinkLady_apple` -> `pink lady apple`."""
    last = name.rpartition("/")[2] or name
    return spaced(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", last)).lower()


def spoken(label: str, node: str) -> str:
    """Put a class into words, from the wordier of its label and its node: the other may be an id."""
    return plain_words(max(label, node, key=lambda name: sum(map(str.isalpha, name.rpartition("/")[2]))))
