"""Labels that are paths, and the other paths that lead to the same class."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.graph import Taxonomy
from labelwarp.taxonomy.limits import require_shallow
from labelwarp.taxonomy.names import name_paths


def spelling(label: str) -> str:
    """The same for `Oak_Tree.` and `oak tree`, but not for `-1` and `1`."""
    spaced = re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", unicodedata.normalize("NFKC", label))
    return spaced.casefold().strip().rstrip(".")


def path_of(label: str) -> tuple[str, ...]:
    return tuple(name for name in label.split("/") if name.strip()) or (label,)


def may_be_one(first: str, second: str) -> bool:
    """Whether one path is the other with some levels left out: `Veg/Mushroom/Cep` and `veg/cep`."""
    short, long = sorted(([spelling(name) for name in path_of(label)] for label in (first, second)), key=len)
    remaining = iter(long)
    return short[-1] == long[-1] and all(name in remaining for name in short)


def by_last_name(labels: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for label in labels:
        found[spelling(path_of(label)[-1])].append(label)
    return dict(found)


def nested_taxonomy(labels: Sequence[str]) -> Taxonomy:
    """The tree that the labels' paths make."""
    taxonomy, nodes = Taxonomy.from_paths(map(path_of, labels)), name_paths(map(path_of, labels))
    placed = {label: nodes[path_of(label)] for label in labels}
    return with_aliases(
        taxonomy, {label: node for label, node in placed.items() if taxonomy.find(label) != node}
    )


def loosely_placed(labels: Iterable[str], taxonomy: Taxonomy) -> dict[str, str]:
    """The nodes of the labels that match only once the levels that the taxonomy lacks are passed over."""
    placed = {}
    for label in (label for label in labels if taxonomy.find(label) is None):
        *above, last = path_of(label)
        if node := taxonomy.find("/".join([*filter(taxonomy.find, above), last])):
            placed[label] = node
    return placed


def with_aliases(taxonomy: Taxonomy, aliases: Mapping[str, str]) -> Taxonomy:
    return taxonomy.replaced(aliases={**taxonomy.aliases, **aliases}) if aliases else taxonomy


def resolve_labels(labels: Iterable[str], classes: Classes) -> dict[str, str | None]:
    """For each label, the name of its class, or else its node above classes, or else None.

    A label may reach its class by another path, by its last name or in another case, or lie below it.
    """
    name_at = classes.name_at
    names, namesakes, taxonomy = set(classes.names), by_last_name(classes.names), classes.taxonomy

    def same(label: str) -> str | None:
        if label in names:
            return label
        if (node := taxonomy.find(label)) is not None:
            above = (name_at[other] for other in (node, *taxonomy.ancestors(node)) if other in name_at)
            return next(above, node if node in classes.below else None)
        found = [name for name in namesakes.get(spelling(path_of(label)[-1]), ()) if may_be_one(label, name)]
        return found[0] if len(found) == 1 else None

    def resolve(label: str) -> str | None:
        path = path_of(label)
        require_shallow(len(path))
        above = (same("/".join(path[:end])) for end in range(len(path) - 1, 0, -1))
        return same(label) or next((name for name in above if name in names), None)

    return {label: resolve(label) for label in set(labels)}
