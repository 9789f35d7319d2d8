"""What a format reads from (`Source`), and what it fills in (`Draft`)."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path

from labelwarp.errors import LabelwarpError
from labelwarp.readers.file import File
from labelwarp.readers.options import Location
from labelwarp.taxonomy import limits
from labelwarp.taxonomy.graph import Taxonomy
from labelwarp.taxonomy.names import name_paths

DIRECTIONS = {"parent-child": True, "child-parent": False}

Names = Iterable[Sequence[str]]

_MARKUP = re.compile(
    r"^\s*(<[\w?!/]|@\w|\[.*\]$|(di)?graph [\w\s]*\{|(graph|flowchart) [A-Z]{2}$)|[{}]$|\s=\s|\);$"
)
_SENTENCE_WORDS = 9


@dataclass
class Source(File):
    parent_first: bool | None = None  # None: to be inferred
    columns: Sequence[str] = ()

    def side_file(self, path: Location) -> File:
        """Another file of this taxonomy, which shares its encoding and its notes."""
        return File(Path(path), self.encoding, self.notes)

    @cached_property
    def is_names(self) -> bool:
        """Whether its lines are made of names, and not of markup, code or prose."""
        lines = [line[:500] for _, line in self.lines[:500]]
        if any(line.startswith("\t") for line in lines):  # a keyword list has [categories] and {synonyms}
            lines = [re.sub(r"^(\t*)[\[{]([^\"=:]+)[\]}]$", r"\1\2", line) for line in lines]
        markup = [bool(_MARKUP.search(line)) for line in lines]
        sentences = sum(line.endswith(".") and len(line.split()) >= _SENTENCE_WORDS for line in lines)
        return not any(markup[:1]) and 5 * (sum(markup) + sentences) <= len(lines)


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
    def from_paths(cls, paths: Names, aliases: Names = (), synonyms: Names = ()) -> "Draft":
        """Build a draft from paths, with aliases and synonyms for their ends."""
        # A name may be repeated to fill levels, as in `rock, rock`.
        short = [tuple(name for name, _ in groupby(path)) for path in paths]
        names, draft = name_paths(short), cls()
        for path, name in names.items():
            draft.add(name, names.get(path[:-1]))

        def with_nodes(others: Names) -> list[tuple[str, str]]:
            ends = zip(short, others, strict=False)
            return [(other, names[path]) for path, some in ends for other in some if other]

        for alias, node in with_nodes(aliases):
            draft.add_alias(alias, node)
        draft.add_synonyms(with_nodes(synonyms))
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

    def add_synonyms(self, synonyms: Iterable[tuple[str, str]]) -> None:
        """Of (name, node) pairs, those become aliases whose name tells one node and is still free."""
        pairs = dict.fromkeys(synonyms)
        uses = Counter(name for name, _ in pairs)
        free = {name: node for name, node in pairs if uses[name] == 1 and name not in self.nodes}
        self.aliases = free | self.aliases

    def name_ids(self) -> None:
        """Put names in place of ids, which stay as aliases. A name that ids share becomes `parent/name`."""
        if not self.labels:
            return
        plain = {node: self.labels.get(node, node) for node in self.nodes}
        parents = {child: plain[parent] for child, parent in reversed(self.implications)}
        names = dict(plain)
        for prefixes in (parents, {}):  # where the parent does not tell them apart, the id does
            uses = Counter(names.values())
            for node in [node for node, name in names.items() if uses[name] > 1]:
                names[node] = f"{prefixes.get(node, node)}/{plain[node]}"
        for links in (self.implications, self.exclusions, self.equivalences, self.overlaps):
            links[:] = [[names[node] for node in link] for link in links]
        aliases = {alias: names[node] for alias, node in self.aliases.items()} | names
        self.nodes, self.labels = dict.fromkeys(names.values()), {}
        self.aliases = {alias: node for alias, node in aliases.items() if alias not in self.nodes}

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
