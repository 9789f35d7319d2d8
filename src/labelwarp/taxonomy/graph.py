"""The taxonomy: classes, the implications between them, and their exclusions."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from labelwarp.errors import LabelwarpError, require_known_version, suggestion
from labelwarp.taxonomy import limits
from labelwarp.taxonomy.dag import Dag, reachable
from labelwarp.taxonomy.names import NameIndex, name_paths
from labelwarp.taxonomy.relations import Relations, build_relations, compatible_siblings, contradictions

FORMAT_VERSION = 1
_LINKS = ("implications", "exclusions", "equivalences", "overlaps")

Location = str | os.PathLike[str]


class Taxonomy:
    """An immutable graph of classes, in which a child implies each of its parents.

    Siblings exclude each other unless they share a descendant, and the roots are siblings.

    Args:
        implications: (child, parent) pairs. A cycle is refused.
        nodes: names to number first, and classes that are in no relation.
        exclusions: further pairs that cannot hold together. See `problems` for contradictions.
        equivalences: pairs that imply each other (the paper's co-occurrence).
        overlaps: sets of classes that can hold together, as if they shared a descendant.
        aliases: other names, each mapped to its node.
        siblings_exclude: if false, only `exclusions` exclude.

    Example:
        >>> taxonomy = Taxonomy([("dog", "pet"), ("cat", "pet"), ("pet", "animal")])
        >>> taxonomy.ancestors("dog"), taxonomy.find("Cat"), taxonomy.leaves
        (('pet', 'animal'), 'cat', ('dog', 'cat'))
    """

    def __init__(
        self,
        implications: Iterable[Sequence[str]],
        *,
        nodes: Iterable[str] = (),
        exclusions: Iterable[Sequence[str]] = (),
        equivalences: Iterable[Sequence[str]] = (),
        overlaps: Iterable[Sequence[str]] = (),
        aliases: Mapping[str, str] | None = None,
        siblings_exclude: bool = True,
    ) -> None:
        self._index: dict[str, int] = {}
        for name in nodes:
            self._number(name)
        edges = [self._number_pair(pair) for pair in implications]
        equal = [self._number_pair(pair) for pair in equivalences]
        apart = [self._number_pair(pair) for pair in exclusions]
        self._links: dict[str, list[Any]] = {
            "implications": list(dict.fromkeys(edges)),
            "exclusions": _unordered(apart),
            "equivalences": _unordered(pair for pair in equal if pair[0] != pair[1]),
            "overlaps": _unordered([self._number(name) for name in names] for names in overlaps),
        }
        if not self._index:
            raise LabelwarpError("The taxonomy has no classes. Give it at least one.")
        self._nodes = tuple(self._index)
        self._aliases = {alias: node for alias, node in (aliases or {}).items() if alias != node}
        for node in self._aliases.values():
            self.index(node)
        self._siblings_exclude = bool(siblings_exclude)
        self._dag = Dag(self._nodes, self._links["implications"], self._links["equivalences"])

    @staticmethod
    def load(
        path: Location,
        *,
        format: str | None = None,
        direction: str | None = None,
        names: Location | None = None,
        aliases: Location | None = None,
        columns: str | Sequence[str] | None = None,
        encoding: str | None = None,
    ) -> Taxonomy:
        """Read a taxonomy from a file. What is not given is inferred, and logged.

        Args:
            path: A file in any supported form, or a folder with `imp.txt` and `exc.txt`.
            format: The form's name, such as "table" or "newick".
            direction: "parent-child" or "child-parent".
            names: A file of ids and their names.
            aliases: A file of nodes and their other names.
            columns: The ranks from the top, or roles such as "parent=above".
            encoding: The text files' encoding.

        Returns:
            The taxonomy.
        """
        from labelwarp.readers.taxonomy import load_taxonomy

        return load_taxonomy(
            Path(path),
            encoding=encoding,
            taxonomy_format=format,
            taxonomy_direction=direction,
            taxonomy_columns=columns,
            taxonomy_names=names,
            taxonomy_aliases=aliases,
        )

    @classmethod
    def flat(cls, names: Iterable[str]) -> Taxonomy:
        """Make a taxonomy in which the `names` are classes that exclude each other."""
        return cls((), nodes=names)

    @classmethod
    def from_paths(cls, paths: Iterable[Sequence[str]]) -> Taxonomy:
        """Make a tree from `paths`, top first. A name in two places is two nodes, as `bird/crane` is."""
        names = name_paths(paths)
        return cls(
            [(name, names[path[:-1]]) for path, name in names.items() if path[1:]], nodes=names.values()
        )

    @property
    def nodes(self) -> tuple[str, ...]:
        """Every name, in the order that `index` counts."""
        return self._nodes

    @property
    def implications(self) -> tuple[tuple[str, str], ...]:
        """(child, parent) pairs, with each equivalence in both directions."""
        return tuple((self._nodes[child], self._nodes[parent]) for child, parent in self._dag.implications)

    @property
    def exclusions(self) -> tuple[tuple[str, str], ...]:
        """Every excluding pair, once. Quadratic in the number of siblings, which `relations` is not."""
        return tuple((self._nodes[a], self._nodes[b]) for a, b in self.relations().all_exclusions().tolist())

    @property
    def aliases(self) -> Mapping[str, str]:
        """Other names, each with its node."""
        return MappingProxyType(self._aliases)

    @property
    def siblings_exclude(self) -> bool:
        return self._siblings_exclude

    @property
    def leaves(self) -> tuple[str, ...]:
        """The nodes without children."""
        return self._names(node for node, children in enumerate(self._dag.children) if not children)

    @property
    def roots(self) -> tuple[str, ...]:
        """The nodes without parents."""
        return self._names(node for node, parents in enumerate(self._dag.parents) if not parents)

    def index(self, name: str) -> int:
        """The position of the node `name` in `nodes`."""
        if name not in self._index:
            raise LabelwarpError(f"The taxonomy has no node {name!r}.{suggestion(str(name), self._nodes)}")
        return self._index[name]

    def parents(self, name: str) -> tuple[str, ...]:
        """The nodes directly above the node `name`."""
        return self._names(self._dag.parents[self.index(name)])

    def children(self, name: str) -> tuple[str, ...]:
        """The nodes directly below the node `name`."""
        return self._names(self._dag.children[self.index(name)])

    def ancestors(self, name: str) -> tuple[str, ...]:
        """Every other node that the node `name` implies, nearest first."""
        return self._names(reachable([self.index(name)], self._dag.up)[1:])

    def height(self, name: str) -> int:
        """The number of steps on the longest way from the node `name` down to a leaf."""
        return self._dag.heights[self.index(name)]

    def relations(self) -> Relations:
        return self._relations

    def problems(self) -> list[str]:
        """One sentence for each exclusion that some class cannot obey."""
        return contradictions(self._nodes, self._dag, self._links["exclusions"])

    def find(self, name: str) -> str | None:
        """Find the node that `name`, an alias or a slash path stands for, in any case or spacing; or None."""
        return self._name_index.find(name)

    def match(self, class_names: Iterable[str]) -> list[str]:
        """Find a node of its own for each of `class_names`. One error lists those that have none."""
        return self._name_index.match(class_names)

    def restricted_to(self, nodes: Iterable[str]) -> Taxonomy:
        """Make a taxonomy of `nodes` and their ancestors, with the relations that they have here."""
        kept = set(reachable(map(self.index, nodes), self._dag.up))
        links = {
            kind: [self._names(link) for link in self._links[kind] if kept.issuperset(link)]
            for kind in _LINKS
        }
        # The descendant that two siblings share may be gone, and they must not start to exclude each other.
        compatible = chain.from_iterable(compatible_siblings(self._dag, self._links["overlaps"]).values())
        shared = (kept.intersection(siblings) for siblings in compatible)
        links["overlaps"] = [self._names(group) for group in sorted(map(sorted, shared)) if len(group) > 1]
        aliases = {alias: node for alias, node in self._aliases.items() if self._index[node] in kept}
        return self.replaced(**links, nodes=self._names(sorted(kept)), aliases=aliases)

    def with_leaves(self, parents: Mapping[str, str | None]) -> Taxonomy:
        """Make a taxonomy with further nodes, each under its parent or else a root."""
        new = [(leaf, parent) for leaf, parent in parents.items() if parent]
        return self.replaced(nodes=[*self._nodes, *parents], implications=self.declared("implications") + new)

    def shuffled(self, nodes: Iterable[str], seed: int) -> Taxonomy:
        """Make the same graph with the names `nodes` permuted among their places, at random by `seed`."""
        positions = sorted({self.index(name) for name in nodes})
        moved = dict(zip(positions, np.random.default_rng(seed).permutation(positions).tolist(), strict=True))
        links = {
            kind: [self._names(moved.get(node, node) for node in link) for link in self._links[kind]]
            for kind in _LINKS
        }
        return self.replaced(**links)

    def declared(self, kind: str) -> list[Sequence[str]]:
        """The implications, exclusions, equivalences or overlaps that were given, without what follows."""
        return [self._names(link) for link in self._links[kind]]

    def replaced(self, **arguments: Any) -> Taxonomy:
        """Make a taxonomy that differs in these arguments of the constructor."""
        own: dict[str, Any] = {kind: self.declared(kind) for kind in _LINKS}
        own |= {"nodes": self._nodes, "aliases": self._aliases, "siblings_exclude": self._siblings_exclude}
        return Taxonomy(**own | arguments)

    def to_dict(self) -> dict[str, Any]:
        """Give a form for JSON, in which relations hold positions in `nodes`."""
        return {
            "format_version": FORMAT_VERSION,
            "nodes": list(self._nodes),
            **{kind: [list(link) for link in self._links[kind]] for kind in _LINKS},
            "aliases": dict(self._aliases),
            "siblings_exclude": self._siblings_exclude,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Taxonomy:
        """Make the taxonomy whose `to_dict` gave `stored`."""
        version = stored.get("format_version") if isinstance(stored, Mapping) else None
        require_known_version(version, FORMAT_VERSION, "The stored taxonomy")
        try:
            names = dict(enumerate(stored["nodes"]))
            links = {kind: [[names[node] for node in link] for link in stored[kind]] for kind in _LINKS}
            aliases = {str(alias): str(node) for alias, node in stored["aliases"].items()}
            siblings_exclude = stored["siblings_exclude"]
        except (KeyError, TypeError, AttributeError) as error:
            raise LabelwarpError(f"The stored taxonomy is damaged ({error!r}). Write it again.") from None
        return cls(**links, nodes=names.values(), aliases=aliases, siblings_exclude=siblings_exclude)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Taxonomy) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(self._nodes)

    def __repr__(self) -> str:
        return f"<Taxonomy of {len(self._nodes):,} nodes and {len(self._dag.implications):,} implications>"

    @cached_property
    def _relations(self) -> Relations:
        explicit, overlaps = self._links["exclusions"], self._links["overlaps"]
        return build_relations(self._dag, explicit, overlaps, self._siblings_exclude)

    @cached_property
    def _name_index(self) -> NameIndex:
        return NameIndex(self._nodes, self._aliases, self.ancestors)

    def _names(self, numbers: Iterable[int]) -> tuple[str, ...]:
        return tuple(self._nodes[number] for number in numbers)

    def _number(self, name: str) -> int:
        if not isinstance(name, str) or not name:
            raise LabelwarpError(f"{name!r} cannot name a class. Use text that is not empty.")
        if name not in self._index:
            self._index[str(name)] = len(self._index)
            limits.require_few_nodes(len(self._index))
        return self._index[name]

    def _number_pair(self, pair: Sequence[str]) -> tuple[int, int]:
        if isinstance(pair, str) or len(pair) != 2:
            raise LabelwarpError(f"A relation is a pair of names, and {pair!r} is not.")
        return self._number(pair[0]), self._number(pair[1])


def _unordered(links: Iterable[Sequence[int]]) -> list[tuple[int, ...]]:
    return list(dict.fromkeys(tuple(sorted(link)) for link in links))
