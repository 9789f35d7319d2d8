"""Tables with one column a rank: kingdom, family, species."""

import logging
import re
from itertools import permutations

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.taxonomy_formats import columns
from labelwarp.readers.taxonomy_formats.draft import Draft
from labelwarp.readers.text import Rows
from labelwarp.taxonomy import limits

logger = logging.getLogger(__name__)


def choose(header: list[str], body: Rows, filled: list[int]) -> list[int]:
    """The columns that are ranks. Beside named ranks, another counts only if it tells more rows apart."""

    def distinct(numbers: list[int]) -> int:
        return len({tuple(row[number] for number in numbers) for row in body})

    def is_numeric(number: int) -> bool:
        return all(re.fullmatch(r"[-+\d.,:/% ]*", row[number]) for row in body)

    chosen = [number for number in filled if columns.is_rank(header[number])]
    limits.require_shallow(len(chosen))
    others = [n for n in filled if n not in chosen and header[n] and not columns.is_remark(header[n])]
    if len(chosen) < 2:
        chosen += [number for number in others if not is_numeric(number)] or others
    else:
        for number in (number for number in others if not is_numeric(number)):
            if min(chosen) < number < max(chosen) or distinct([*chosen, number]) > distinct(chosen):
                chosen.append(number)
                limits.require_shallow(len(chosen))
    chosen = sorted(chosen) or filled
    limits.require_shallow(len(chosen))
    if ignored := [header[n] for n in filled if n not in chosen and columns.role(header[n]) != "alias"]:
        logger.info("These columns are not read as ranks: %s.", listed(filter(None, ignored)) or "unnamed")
    return chosen


def is_stepped(body: Rows, numbers: list[int]) -> bool:
    """Whether most rows leave their first cell blank, as an outline typed into a spreadsheet does."""
    return 2 * sum(not row[numbers[0]] for row in body) >= len(body) and bool(body[0][numbers[0]])


def read(header: list[str] | None, body: Rows, numbers: list[int], parent_first: bool | None) -> Draft:
    """Blank cells at the start of a row repeat the row above; later ones are ranks that are skipped."""
    if header is None:
        _refuse_references(body, numbers)
    if parent_first is None:
        numbers = _top_first(header, body, numbers)
    elif not parent_first:
        numbers = numbers[::-1]
    alias = next((n for n, name in enumerate(header or ()) if columns.role(name) == "alias"), None)
    paths, aliases, above = [], [], [""] * len(numbers)
    for row in body:
        cells = [row[number] for number in numbers]
        if any(cells):
            blank = next(place for place, cell in enumerate(cells) if cell)
            above = above[:blank] + cells[blank:]
            paths.append([cell for cell in above if cell])
            aliases.append([] if alias is None else columns.split_list(row[alias]))
    return Draft.from_paths(paths, aliases)


def _top_first(header: list[str] | None, body: Rows, numbers: list[int]) -> list[int]:
    values = {number: [row[number] for row in body if row[number]] for number in numbers}
    distinct = {number: len(set(column)) for number, column in values.items()}
    places = {number: columns.rank_order(header[number]) for number in numbers} if header else {}
    known = {number: place for number, place in places.items() if place is not None}
    if len(set(known.values())) == len(known) > 1:
        order = sorted(known, key=known.__getitem__)
        finer = [number for number in numbers if number not in known]
        if all(distinct[number] >= distinct[order[-1]] for number in finer):
            return order + sorted(finer, key=distinct.__getitem__)
    if is_stepped(body, numbers):
        return numbers
    first, last = numbers[0], numbers[-1]
    if header and columns.is_lowest(header[last]):
        return numbers
    return numbers[::-1] if len(values[last]) == len(body) and distinct[first] > distinct[last] else numbers


def _refuse_references(body: Rows, numbers: list[int]) -> None:
    """Without a header, columns whose names recur in another are ids and parents, in an unknown order."""
    for a, b in permutations(numbers[:8], 2):
        references = {row[a] for row in body if row[a] and row[a] != row[b]}
        if len(references) > 1 and 2 * len(references & {row[b] for row in body}) > len(references):
            raise LabelwarpError(
                f"Column {a + 1} refers to column {b + 1}, and there is no header to say how. "
                "Add one, such as: id, name, parent."
            )
