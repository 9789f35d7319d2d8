"""Outlines, whose depth is shown by indentation, dashes, bullets or tree lines; and plain lists of names.

A name under several parents is one node.
"""

import re
from collections import Counter
from itertools import pairwise

from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.readers.words import clean
from labelwarp.taxonomy import limits

_LEAD = re.compile(r"[\s\-*+•·–—|`│├└─]*")
_NUMBERING = re.compile(r"(\d+(?:\.\d+)*)[.)]?\s+(?=\S)")
_HEADING = re.compile(r"(#{1,6})\s+")


def recognises(source: Source) -> bool:
    return source.is_names


def is_indented(source: Source) -> bool:
    depths = [depth for depth, _ in _items(source)]
    return bool(depths) and (
        max(depths) - min(depths) > 1 or any("-" in _lead(line) for _, line in source.lines)
    )


def read(source: Source) -> Draft:
    items = _items(source)
    steps = Counter(b - a for (a, _), (b, _) in pairwise(items) if b > a)
    # One column more is a stray space, unless that is how this outline shows a level.
    slack = 1 if 2 * steps[1] <= steps.total() or (steps.total() == 1 and items[0][0] >= items[-1][0]) else 0
    draft, synonyms = Draft(), []
    above: list[tuple[int, str]] = []
    for depth, name in items:
        while above and above[-1][0] + slack >= depth:
            above.pop()
        if above and name[0] + name[-1] == "{}":  # Lightroom's synonym
            synonyms.append((name[1:-1], above[-1][1]))
            continue
        name = name[1:-1] if name[0] + name[-1] == "[]" and name[1:-1] else name  # and its category
        draft.add(name, above[-1][1] if above else None)
        above.append((depth, name))
        limits.require_shallow(len(above))
    draft.add_synonyms(synonyms)
    return draft


def _lead(line: str) -> str:
    return line[: next(_LEAD.finditer(line)).end()]


def _items(source: Source) -> list[tuple[int, str]]:
    """The column at which each name starts, and the name."""
    markdown = source.suffix == ".md"
    lines = source.text.split("\n") if markdown else [line for _, line in source.lines]
    items = []
    for line in lines:
        if markdown and (heading := _HEADING.match(line)):
            items.append((2 * (len(heading[1]) - 7), clean(line[heading.end() :])))  # above every list item
        else:
            lead = _lead(line)
            items.append((len(lead.expandtabs(4)), clean(line[len(lead) :]).removesuffix(":")))
    items = [(depth, name) for depth, name in items if name]
    numbered = [match for _, name in items if (match := _NUMBERING.match(name))]
    if len(numbered) == len(items) and any("." in match[1] for match in numbered):  # 1, 1.1, 1.1.2
        return [(2 * match[1].count("."), match.string[match.end() :]) for match in numbered]
    return items
