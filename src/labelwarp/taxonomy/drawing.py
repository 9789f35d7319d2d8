"""A taxonomy as lines of text."""

from collections.abc import Iterator

from labelwarp.taxonomy.graph import Taxonomy


def draw(taxonomy: Taxonomy, levels: int | None = None) -> Iterator[str]:
    """The tree, down to `levels`. The children of a node with several parents are drawn only once."""
    drawn: set[str] = set()

    def branch(name: str, lead: str, indent: str, level: int) -> Iterator[str]:
        children = taxonomy.children(name)
        if children and (name in drawn or level == levels):
            yield f"{lead}{name} {'(see above)' if name in drawn else f'({len(children):,} not shown)'}"
            return
        drawn.add(name)
        yield lead + name
        for place, child in enumerate(children, 1):
            fork, line = ("└── ", "    ") if place == len(children) else ("├── ", "│   ")
            yield from branch(child, indent + fork, indent + line, level + 1)

    for root in taxonomy.roots:
        yield from branch(root, "", "", 1)
