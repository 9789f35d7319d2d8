"""What a format reads from (`Source`), and what it fills in (`Draft`)."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError
from labelwarp.readers import text
from labelwarp.readers.taxonomy_formats.documents import looks_like_document, parse_document
from labelwarp.taxonomy import limits
from labelwarp.taxonomy.graph import Taxonomy
from labelwarp.taxonomy.names import name_paths

DIRECTIONS = {"parent-child": True, "child-parent": False}


@dataclass
class Source:
    """A file, decoded and parsed at most once however many formats look at it."""

    path: Path
    parent_first: bool | None = None  # None: to be detected

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def is_workbook(self) -> bool:
        return text.is_workbook(self.path)

    @cached_property
    def text(self) -> str:
        return text.read_text(self.path)

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The numbered lines that are neither blank nor `# comments`."""
        numbered = enumerate(self.text.split("\n"), 1)
        return [(n, line.rstrip()) for n, line in numbered if line.strip() and not is_comment(line)]

    @cached_property
    def is_document(self) -> bool:
        if self.is_workbook or self.suffix in (".csv", ".tsv", ".obo", ".md"):
            return False
        return self.suffix in (".yaml", ".yml", ".json", ".jsonl") or looks_like_document(self.text)

    @cached_property
    def document(self) -> Any:
        return parse_document(self.text, json_only=self.suffix in (".json", ".jsonl"))


def is_comment(line: str) -> bool:
    return line.split(maxsplit=1)[:1] == ["#"]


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
        """Paths, and aliases for their ends. A name repeated to fill levels (`rock, rock`) counts once."""
        short = [tuple(name for name, _ in groupby(path)) for path in paths]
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
        """Names in place of ids, which stay as aliases. A name that ids share becomes `parent/name`."""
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
