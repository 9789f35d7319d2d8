"""One path a line: `animal > mammal > dog`, or `animal/mammal/dog`."""

import re
from collections.abc import Sequence

from labelwarp.readers.tables import is_punctuation, sniff_delimiter
from labelwarp.readers.taxonomy_formats import columns
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.readers.words import clean

ARROW = re.compile(r"(?<![->])>+|[›»]")
_LEADING_ID = re.compile(r"(\d+|gid:\S+)\s+[-:]\s+(?=\S)")  # as in Google's and Shopify's product lists


def recognises(source: Source) -> bool:
    if source.is_workbook or source.suffix in (".csv", ".tsv") or not source.is_names:
        return False
    lines = [line for _, line in source.lines]
    delimiter = sniff_delimiter(source.text)
    if delimiter and all(delimiter in line.strip() for line in lines):
        has_header = any(columns.role(cell) for line in lines[:1] for cell in line.split(delimiter))
        if has_header or not all(is_punctuation(delimiter, line) for line in lines):
            return False
    if arrows := sum(bool(ARROW.search(line)) for line in lines):
        return any(" > " in line for line in lines) or 4 * arrows >= len(lines)
    # Two ids with slashes, such as `/m/01 /m/02`, are an edge.
    slashed = sum("/" in line and not re.search(r"\s/\S", line.strip()) for line in lines)
    return 2 * slashed >= max(1, len(lines))


def read(source: Source) -> Draft:
    lines = [line for _, line in source.lines]
    has_header = bool(lines) and columns.role(lines[0]) == "path"
    return from_lines(lines[has_header:], source.parent_first)


def from_lines(lines: Sequence[str], parent_first: bool | None) -> Draft:
    lines = [line for line in map(clean, lines) if line]
    ids = [match for line in lines if (match := _LEADING_ID.match(line))]
    aliases = []
    if len(ids) == len(lines):
        aliases, lines = [[match[1]] for match in ids], [match.string[match.end() :] for match in ids]
    separator = ARROW if any(map(ARROW.search, lines)) else re.compile("/")
    paths = [[name for name in map(clean, separator.split(line)) if name] or [line] for line in lines]
    return Draft.from_paths([path[::-1] if parent_first is False else path for path in paths], aliases)
