"""Naming nodes, and finding them by the names that people give their folders."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property

from labelwarp.errors import LabelwarpError, listed
from labelwarp.taxonomy import limits

_MISSES_WITH_ADVICE = 20  # looking for close names is slow in a large taxonomy


def spaced(name: str) -> str:
    """Normalise spaces, underscores, hyphens and composed accents."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name)).strip()


def folded(name: str) -> str:
    return spaced(name).casefold()


def name_paths(paths: Iterable[Sequence[str]]) -> dict[tuple[str, ...], str]:
    """Name each path, and each start of a path, by the shortest ending that no other has."""
    names: dict[tuple[str, ...], str] = {}
    for path in paths:
        if isinstance(path, str):
            raise LabelwarpError(f"A path is a sequence of names, such as {tuple(path.split('/'))}.")
        limits.require_shallow(len(path))
        known = next((end for end in range(len(path), 0, -1) if tuple(path[:end]) in names), 0)
        names.update((tuple(path[:end]), "") for end in range(known + 1, len(path) + 1))
        limits.require_few_nodes(len(names))
    pending, length = list(names), 1
    while pending:
        endings = Counter(path[-length:] for path in pending)
        names.update((path, "/".join(path[-length:])) for path in pending)
        pending = [path for path in pending if endings[path[-length:]] > 1 and len(path) > length]
        length += 1
    if clashes := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise LabelwarpError(f"Several paths read as {listed(map(repr, clashes))}. Remove '/' from a name.")
    return names


class NameIndex:
    """Tries the strictest reading of a name first, so that `a` and `A` can be two classes."""

    def __init__(
        self, nodes: Sequence[str], aliases: Mapping[str, str], ancestors: Callable[[str], Sequence[str]]
    ) -> None:
        self._exact = {**aliases, **{node: node for node in nodes}}
        self._ancestors = ancestors
        self._spaced: dict[str, list[str]] = defaultdict(list)
        self._folded: dict[str, list[str]] = defaultdict(list)
        self._qualified: dict[str, list[str]] = defaultdict(list)  # crane: bird/crane, machine/crane
        for name, node in self._exact.items():
            key = spaced(name)
            self._spaced[key].append(node)
            self._folded[key.casefold()].append(node)
            if "/" in name:
                self._qualified[folded(name.rpartition("/")[2])].append(node)

    def find(self, name: str) -> str | None:
        candidates = self._candidates(name)
        return candidates[0] if len(candidates) == 1 else None

    def match(self, class_names: Iterable[str]) -> list[str]:
        found = [(name, self.find(name)) for name in class_names]
        if misses := [name for name, node in found if node is None]:
            lines = [self._explain(name) for name in misses[:_MISSES_WITH_ADVICE]]
            if rest := misses[_MISSES_WITH_ADVICE:]:
                lines.append(f"Also {listed(map(repr, rest), most=200)}.")
            raise LabelwarpError(
                f"{len(misses):,} of {len(found):,} classes match no node of the taxonomy. "
                "Rename them, add them to the taxonomy, or give aliases.\n  " + "\n  ".join(lines)
            )
        classes = defaultdict(list)
        for name, node in found:
            classes[node].append(repr(name))
        if shared := [f"{' and '.join(on)} on {node!r}" for node, on in classes.items() if len(on) > 1]:
            raise LabelwarpError(
                f"Several classes fall on one node: {listed(shared)}. Merge them, or give each its own node."
            )
        return [node for _, node in found if node is not None]

    def _candidates(self, name: str) -> list[str]:
        if nodes := self._named(name):
            return nodes
        *above, last = name.strip("/").split("/")
        if not above:
            return []
        return [node for node in self._ending_in(last) if self._lies_under(node, above)]

    def _named(self, name: str) -> list[str]:
        if name in self._exact:
            return [self._exact[name]]
        return list(dict.fromkeys(self._spaced.get(spaced(name)) or self._folded.get(folded(name), [])))

    def _ending_in(self, name: str) -> list[str]:
        return list(dict.fromkeys([*self._named(name), *self._qualified.get(folded(name), ())]))

    def _lies_under(self, node: str, above: Sequence[str]) -> bool:
        """Whether each part of a path names another of the node's ancestors."""
        ancestors = list(self._ancestors(node))
        for part in reversed(above):
            named = self._ending_in(part)
            nearest = next((ancestor for ancestor in ancestors if ancestor in named), None)
            if nearest is None:
                return False
            ancestors.remove(nearest)
        return True

    def _explain(self, name: str) -> str:
        candidates = self._candidates(name) or self._ending_in(name.rpartition("/")[2])
        if len(candidates) > 1:
            return f"{name!r} is ambiguous: it could be {listed(map(repr, candidates))}."
        close = candidates or self._close_to(name.rpartition("/")[2])
        return f"{name!r} is unknown." + (f" Did you mean {' or '.join(map(repr, close))}?" if close else "")

    def _close_to(self, name: str) -> list[str]:
        """Nodes with a similar name, or else a similar word: `mapel` finds `maple_tree`."""
        for known in (self._folded, self._words):
            if close := get_close_matches(folded(name), known, cutoff=0.7):
                return list(dict.fromkeys(node for key in close for node in known[key]))[:3]
        return []

    @cached_property
    def _words(self) -> dict[str, list[str]]:
        words: dict[str, list[str]] = defaultdict(list)
        for name, nodes in self._folded.items():
            for word in re.split("[ /]", name):
                words[word] += nodes
        return words
