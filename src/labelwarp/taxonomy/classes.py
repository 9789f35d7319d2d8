"""From labels to classes: which labels name one class, and which a group of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from labelwarp.errors import LabelwarpError, listed, suggestion
from labelwarp.taxonomy.graph import Taxonomy
from labelwarp.taxonomy.groups import classes_below

ABNORMAL = "abnormal"
"""The answer, under `--normal`, for a photo that is not of the normal class."""
_FEW_LEAVES = 3


@dataclass(frozen=True, eq=False)
class Classes:
    """What a model tells apart. Names are spelt as the user's labels are."""

    names: tuple[str, ...]
    nodes: tuple[str, ...]
    """Each class's place in the taxonomy."""
    taxonomy: Taxonomy

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def below(self) -> dict[str, list[int]]:
        """The classes at or under each node."""
        return classes_below(self.taxonomy, self.nodes)

    def members(self, label: str) -> list[int]:
        """The classes that an image with this label may have; none if the label is unknown."""
        if label in self._positions:
            return [self._positions[label]]
        return self.below.get(self.taxonomy.find(label) or "", [])

    def position(self, label: str) -> int | None:
        """The class that this label names itself, by its name or its node."""
        name = label if label in self._positions else self.name_at.get(self.taxonomy.find(label) or "")
        return None if name is None else self._positions[name]

    @cached_property
    def name_at(self) -> dict[str, str]:
        """By node, the name of its class."""
        return dict(zip(self.nodes, self.names, strict=True))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}


def choose_classes(
    labels: Iterable[str],
    taxonomy: Taxonomy | None,
    *,
    names: Sequence[str] | None = None,
    all_leaves: bool | None = None,
) -> Classes:
    """Choose the classes: `names`, or else the labels that have no other label below them.

    The taxonomy's other leaves join those if `all_leaves`, and by default if they are few.
    """
    labels = sorted(set(labels))
    if taxonomy is None:
        taxonomy = Taxonomy.flat(labels if names is None else names)
    if names is not None:
        return _listed_classes(names, labels, taxonomy)
    named = dict(zip(taxonomy.match(labels), labels, strict=True))
    others = [leaf for leaf in taxonomy.leaves if leaf not in named]
    finest = len(_finest(named, taxonomy))
    if all_leaves is None:
        all_leaves = not labels or len(others) <= max(_FEW_LEAVES, finest // 2)
    if all_leaves:
        named |= {leaf: leaf for leaf in others}
    nodes = sorted(_finest(named, taxonomy), key=named.__getitem__)
    return Classes(tuple(named[node] for node in nodes), tuple(nodes), taxonomy)


def _finest(nodes: Iterable[str], taxonomy: Taxonomy) -> set[str]:
    """Keep the nodes that have none of the others below them. Equivalent nodes all stay."""
    return set(nodes) - {
        above
        for node in nodes
        for above in taxonomy.ancestors(node)
        if taxonomy.height(above) > taxonomy.height(node)
    }


def _listed_classes(names: Sequence[str], labels: Sequence[str], taxonomy: Taxonomy) -> Classes:
    classes = Classes(tuple(names), tuple(taxonomy.match(names)), taxonomy)
    if unknown := [label for label in labels if not classes.members(label)]:
        raise LabelwarpError(
            f"The labels {listed(map(repr, unknown))} are not among the listed classes."
            f"{suggestion(unknown[0], names)} Add them to the list, or relabel their images."
        )
    return classes
