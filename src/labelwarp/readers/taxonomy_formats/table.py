"""CSV, TSV and xlsx: parent and child columns, id and parent columns, a path column, or a column a rank."""

import logging
from collections import Counter

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers import text
from labelwarp.readers.taxonomy_formats import columns, edges, outline, paths, ranks
from labelwarp.readers.taxonomy_formats.draft import Draft, Source, is_comment
from labelwarp.readers.taxonomy_formats.entries import Entry, from_entries
from labelwarp.readers.text import Rows

logger = logging.getLogger(__name__)

_TITLE_ROWS = 20


def recognises(source: Source) -> bool:
    if source.is_workbook or source.suffix in (".csv", ".tsv"):
        return True
    delimiter = text.sniff_delimiter(source.text)
    if delimiter is None:
        return False
    split = [line.split(delimiter) for _, line in source.lines[:500] if delimiter in line.strip()]
    if _header_row(split) is not None:
        return True
    if edges.has_arrows(source) or (delimiter != "\t" and outline.is_indented(source)):
        return False
    return 2 * len(split) > len(source.lines[:500])


def read(source: Source) -> Draft:
    if not source.is_workbook:
        content = "\n".join(line for line in source.text.split("\n") if not is_comment(line))
        if text.sniff_delimiter(content) is None and outline.is_indented(source):
            return outline.read(source)
        return from_rows(text.split_rows(content), source.parent_first)
    sheets = text.read_sheets(source.path)
    with_header = [rows for rows in sheets if _header_row(rows) is not None]
    if len(with_header) > 1:
        logger.warning("%s has several sheets that could be taxonomies. Reading the first.", source.path)
    return from_rows(with_header[0] if with_header else max(sheets, key=len), source.parent_first)


def from_rows(rows: Rows, parent_first: bool | None, *, has_header: bool = False) -> Draft:
    rows = [row for row in ([text.clean(cell) for cell in row] for row in rows) if any(row)]
    start = 0 if has_header else _header_row(rows)
    if start is None and rows:
        start = _unknown_header_row(rows)
    header, body = (None, rows) if start is None or not rows else (rows[start], rows[start + 1 :])
    body = [row for row in body if row != header]  # printed tables repeat their header
    if not body:
        raise LabelwarpError("The table has no rows. List at least one class in it.")
    roles = [columns.role(name) for name in header or ()]
    if header and not _is_ranks(header) and columns.LINKS.intersection(roles):
        return _from_links(header, body)

    filled = [number for number, column in enumerate(zip(*body, strict=True)) if any(column)]
    with_paths = [number for number in filled if any(paths.ARROW.search(row[number]) for row in body)]
    if not (header and _is_ranks(header)):
        with_paths += [number for number in filled if header and roles[number] == "path"]
        if with_paths:
            return paths.from_lines([row[with_paths[0]] for row in body], parent_first)
    if header:
        filled = columns.ends(header) or ranks.choose(header, body, filled)
    if len(filled) == 1:
        return paths.from_lines([row[filled[0]] for row in body], parent_first)
    if len(filled) == 2 and not (header and _is_ranks(header)) and not ranks.is_stepped(body, filled):
        return edges.from_pairs([[row[number] for number in filled] for row in body], parent_first)
    return ranks.read(header, body, filled, parent_first)


def _is_ranks(header: list[str]) -> bool:
    levels = [name for name in header if columns.is_rank(name)]
    parents = [name for name in header if columns.role(name) in ("parent", "parent id")]
    if any(name.lower() == "grandparent" for name in header):
        return True
    return len(levels) > 1 and (not parents or (len(levels) > 2 and set(parents) <= set(levels)))


def _header_row(rows: Rows) -> int | None:
    """The first row that reads as a header. What stands above it is a title."""
    for number, row in enumerate(rows[:_TITLE_ROWS]):
        cells = [cell.strip() for cell in row if cell.strip()]
        roles = [role for cell in cells if (role := columns.role(cell))]
        links = len(set(roles)) > 1 and (columns.LINKS | {"path"}).intersection(roles)
        if (
            links
            or _is_ranks(cells)
            or columns.ends(cells)
            or (len(cells) > 1 and any(c.lower() == "parent" for c in cells))
        ):
            below = {cell for later in rows[number + 1 : number + 1000] if later != row for cell in later}
            if not below.issuperset(cells):
                return number
    return None


def _unknown_header_row(rows: Rows) -> int | None:
    """A top row that shares no name with the rest, and either sounds like a header or is the only such."""
    uses = Counter(cell for row in rows for cell in set(row) if cell)
    apart = [all(uses[cell] <= 1 for cell in row) for row in rows]
    start = next((number for number, row in enumerate(rows[:_TITLE_ROWS]) if sum(map(bool, row)) > 1), 0)
    cells = [cell for cell in rows[start] if cell]
    if not all(apart[: start + 1]) or len(rows) == start + 1:
        return None
    if any(columns.role(cell) in ("id", "name", "path") or columns.is_rank(cell) for cell in cells):
        return start
    if len(cells) > 1 and len(rows) > start + 3 and not any(apart[start + 1 :]):
        logger.warning("Taking the row %s as a header. If it is data, put a header above it.", listed(cells))
        return start
    return None


def _from_links(header: list[str], body: Rows) -> Draft:
    def column(*roles: str) -> int | None:
        found = [number for role in roles for number, name in enumerate(header) if columns.role(name) == role]
        best = [number for number in found if columns.role(header[number]) == columns.role(header[found[0]])]
        return min(best, key=lambda number: columns.preference(header[number]), default=None)

    def cell(row: list[str], number: int | None) -> str:
        return "" if number is None else row[number]

    parent, child, alias = column("parent id", "parent"), column("child id", "child"), column("alias")
    link = next(number for number in (parent, child) if number is not None)
    if parent is None or child is None:
        identifier, name = column("id"), column("name")
    else:
        identifier, name = column("child id"), column("child", "name")
    if identifier is None and name is None:
        others = [n for n, title in enumerate(header) if title and n != link and not columns.is_remark(title)]
        if len(others) != 1:
            raise LabelwarpError(f"Which of the columns {listed(header)} holds the class? Call it 'name'.")
        name = others[0]

    by_id = columns.role(header[link]) in ("parent id", "child id")
    ids, names, references = ({cell(row, number) for row in body} for number in (identifier, name, link))
    by_name = name is not None and not by_id and len(references & ids) <= len(references & names)
    if by_name and len(ids) > len(names):  # the ids number the rows, and a class has one for each parent
        identifier = None
    is_list, known = columns.is_plural(header[link]), ids | names
    parent_name = column("parent") if by_id else None

    entries = []
    for row in body:
        entry = Entry(cell(row, identifier), cell(row, name))
        if row[link] and (not entry.key or cell(row, parent_name)):
            entries.append(Entry(row[link], cell(row, parent_name)) if by_id else Entry(name=row[link]))
        if entry.key:
            linked = columns.split_list(row[link]) if is_list and row[link] not in known else [row[link]]
            (entry.children if parent is None else entry.parents).extend(filter(None, linked))
            entry.aliases = columns.split_list(cell(row, alias))
            entries.append(entry)
    return from_entries(entries, refer_by_id=by_id)
