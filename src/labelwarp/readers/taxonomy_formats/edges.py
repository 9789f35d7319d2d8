"""Edge lists: two names a line, in either direction."""

import re
from collections.abc import Sequence

from labelwarp.errors import LabelwarpError
from labelwarp.readers.taxonomy_formats import columns, outline
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.readers.words import clean

_ARROW = re.compile(r"--?>|→")
_WORD = re.compile(r"\w")
_BINOMIAL = re.compile(r"[A-Z][a-z]+ [a-z]+")  # Felis catus is one name


def recognises(source: Source) -> bool:
    """Whether most lines are pairs that share names, which a list of two-word classes seldom does."""
    if not source.is_names:
        return False
    lines = [line for _, line in source.lines]
    if has_arrows(source) or _header(source.lines) is not None:
        return True
    pairs = [fields for line in lines if len(fields := _fields(line)) == 2]
    if not pairs or 2 * len(pairs) <= len(lines) or all(_BINOMIAL.fullmatch(" ".join(p)) for p in pairs):
        return False
    firsts, seconds = {pair[0] for pair in pairs}, {pair[1] for pair in pairs}
    if outline.is_indented(source) and (len(pairs) < len(lines) or not all(map(_WORD.search, firsts))):
        return False
    if firsts & seconds:
        return True
    if 4 * min(len(firsts), len(seconds)) > 3 * len(pairs):
        return False
    source.note(
        f"{' '.join(pairs[0])!r} is read as two classes. If it is one, give --format outline.", doubt=True
    )
    return True


def has_arrows(source: Source) -> bool:
    return 2 * sum(bool(_ARROW.search(line)) for _, line in source.lines) > len(source.lines)


def read(source: Source) -> Draft:
    start, parent_first = _header(source.lines) or (0, None)
    return from_pairs(read_pairs(source.lines[start:]), source, parent_first)


def read_pairs(lines: Sequence[tuple[int, str]], file: str = "the edge list") -> list[list[str]]:
    pairs = []
    for number, line in lines:
        if len(fields := _fields(line)) != 2:
            raise LabelwarpError(
                f"Line {number} of {file} is not two names: {line.strip()!r:.80}. "
                "Put a tab between names that hold spaces, and '# ' before a comment. "
                "For a plain list of classes, give --format outline."
            )
        pairs.append(fields)
    return pairs


def from_pairs(pairs: Sequence[Sequence[str]], source: Source, parent_first: bool | None = None) -> Draft:
    """Build a draft from pairs of names. A pair with an empty name only declares the other."""
    if source.parent_first is not None:
        parent_first = source.parent_first
    elif parent_first is None:
        parent_first = _detect_direction([pair for pair in pairs if all(pair)])
        order = "parent-child" if parent_first else "child-parent"
        source.note(f"the pairs are read as {order}, which gives fewer roots. --direction overrides that.")
    draft = Draft()
    for pair in pairs:
        parent, child = pair if parent_first else reversed(pair)
        if parent or child:
            draft.add(child or parent, parent if parent and child else None)
    return draft


def _header(lines: Sequence[tuple[int, str]]) -> tuple[int, bool | None] | None:
    """If there is one: where the pairs start, and whether parents come first, unless it does not say."""
    for count, (_, line) in enumerate(lines[:5], 1):
        if len(fields := _fields(line)) == 2:
            first, second = map(columns.relative, fields)
            if first and second and first != second and {first, second} & {"parent", "child"}:
                return count, first == "parent" or second == "child"
            if columns.ends(fields):
                return count, None
    return None


def _fields(line: str) -> list[str]:
    line = line.strip()
    fields = _ARROW.split(line) if _ARROW.search(line) else line.split("\t" if "\t" in line else None)
    return [name for name in map(clean, fields) if name]


def _detect_direction(pairs: Sequence[Sequence[str]]) -> bool:
    """Whether parents come first. A taxonomy fans out downwards, so fewer of the children's names repeat."""
    distinct = {(first, second) for first, second in pairs}
    if not distinct:
        return True
    first, second = (len(distinct) - len(set(column)) for column in zip(*distinct, strict=True))
    if min(first, second) * 2 >= max(first, second):
        a, b = pairs[0]
        raise LabelwarpError(
            f"Cannot tell whether {a!r} is the parent or the child of {b!r}. "
            "Give --direction parent-child or --direction child-parent, or add a header: parent, child."
        )
    return first > second
