"""What a format reads from (`Source`), and what it fills in (`Draft`)."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from labelwarp.errors import LabelwarpError
from labelwarp.readers.file import File
from labelwarp.taxonomy import limits
from labelwarp.taxonomy.graph import Taxonomy
from labelwarp.taxonomy.names import name_paths

DIRECTIONS = {"parent-child": True, "child-parent": False}


_MARKUP = re.compile(
    r"^\s*(<[\w?!/]|@\w|\[.*\]$|(di)?graph [\w\s]*\{|(graph|flowchart) [A-Z]{2}$)|[{}]$|\s=\s|\);$"
)
_SENTENCE_WORDS = 9


@dataclass
class Source(File):
    parent_first: bool | None = None  # None: to be inferred
    columns: Sequence[str] = ()

    @cached_property
    def is_names(self) -> bool:
        """Whether its lines are made of names, and not of markup, code or prose."""
        lines = [line[:500] for _, line in self.lines[:500]]
        if any(line.startswith("\t") for line in lines):  # a keyword list has [categories] and {synonyms}
            lines = [re.sub(r"^(\t*)[\[{]([^\"=:]+)[\]}]$", r"\1\2", line) for line in lines]
        markup = [bool(_MARKUP.search(line)) for line in lines]
        sentences = sum(line.endswith(".") and len(line.split()) >= _SENTENCE_WORDS for line in lines)
        return not any(markup[:1]) and 5 * (sum(markup) + sentences) <= len(lines)


def without_repeats(path: Sequence[str]) -> tuple[str, ...]:
    """Drop a name that is repeated to fill levels, as in `rock, rock`."""
    return tuple(name for name, _ in groupby(path))


@dataclass
class Draft:
    """A taxonomy being read. Its nodes may still be ids, whose names are in `labels`."""

    nodes: dict[str, None] = field(default_factory=dict)
    implications: list[Sequence[str]] = field(default_factory=list)
    exclusions: list[Sequence[str]] = field(default_factory=list)
    equivalences: list[Sequence[str]] = field(default_factory=list)
    overlaps: list[Sequence[str]] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    siblings_exclude: bool = True

    @classmethod
    def from_paths(cls, paths: Iterable[Sequence[str]], aliases: Iterable[Sequence[str]] = ()) -> "Draft":
        """Build a draft from paths, with aliases for their ends."""
        short = list(map(without_repeats, paths))
        names, draft = name_paths(short), cls()
        for path, name in names.items():
            draft.add(name, names.get(path[:-1]))
        for path, others in zip(short, aliases, strict=False):
            for alias in filter(None, others):
                draft.add_alias(alias, names[path])
        return draft

    def add(self, name: str, parent: str | None = None) -> None:
        if parent is not None:
            self.nodes[parent] = None
            self.implications.append((name, parent))
        self.nodes[name] = None
        limits.require_few_nodes(len(self.nodes))

    def add_alias(self, alias: str, node: str) -> None:
        if alias != node and alias in self.nodes:
            raise LabelwarpError(f"{alias!r} is a node, so it cannot be an alias of {node!r}. Rename one.")
        if self.aliases.setdefault(alias, node) != node:
            raise LabelwarpError(
                f"{alias!r} is an alias of {self.aliases[alias]!r} and of {node!r}. Keep one."
            )

    def labelled(self) -> "Draft":
        """Put names in place of ids, which stay as aliases. A name that ids share becomes `parent/name`."""
        if not self.labels:
            return self
        plain = {node: self.labels.get(node, node) for node in self.nodes}
        parents = {child: plain[parent] for child, parent in reversed(self.implications)}
        names = dict(plain)
        for prefixes in (parents, {}):  # where the parent does not tell them apart, the id does
            uses = Counter(names.values())
            for node in [node for node, name in names.items() if uses[name] > 1]:
                names[node] = f"{prefixes.get(node, node)}/{plain[node]}"

        def renamed(links: list[Sequence[str]]) -> list[Sequence[str]]:
            return [[names[node] for node in link] for link in links]

        nodes = dict.fromkeys(names.values())
        aliases = {alias: names[node] for alias, node in self.aliases.items()} | names
        return Draft(
            nodes,
            renamed(self.implications),
            renamed(self.exclusions),
            renamed(self.equivalences),
            renamed(self.overlaps),
            aliases={alias: node for alias, node in aliases.items() if alias not in nodes},
            siblings_exclude=self.siblings_exclude,
        )

    def build(self) -> Taxonomy:
        return Taxonomy(
            self.implications,
            nodes=self.nodes,
            exclusions=self.exclusions,
            equivalences=self.equivalences,
            overlaps=self.overlaps,
            aliases=self.aliases,
            siblings_exclude=self.siblings_exclude,
        )
