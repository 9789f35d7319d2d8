"""CSV, TSV and xlsx: parent and child columns, id and parent columns, a path column, or a column a rank."""

from collections import Counter

from labelwarp.errors import LabelwarpError, choose, listed
from labelwarp.readers.tables import Rows, sniff_delimiter
from labelwarp.readers.taxonomy_formats import columns, edges, links, outline, paths
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.readers.taxonomy_formats.ranks import Ranks
from labelwarp.readers.words import clean, is_total
from labelwarp.taxonomy.names import folded

_TITLE_ROWS = 20
_ROLES = {role: role for role in ("id", "name", "parent", "child", "alias", "path")}


def recognises(source: Source) -> bool:
    if source.is_workbook or source.suffix in (".csv", ".tsv"):
        return True
    delimiter = sniff_delimiter(source.text)
    if delimiter is None or not source.is_names:
        return False
    split = [line.split(delimiter) for _, line in source.lines[:500] if delimiter in line.strip()]
    if _header_row(split) is not None:
        return True
    if edges.has_arrows(source) or (delimiter != "\t" and outline.is_indented(source)):
        return False
    return 2 * len(split) > len(source.lines[:500])


def read(source: Source) -> Draft:
    if not source.is_workbook and not sniff_delimiter(source.text) and outline.is_indented(source):
        return outline.read(source)
    with_header = [rows for rows in source.sheets if _header_row(rows) is not None]
    if len(with_header) > 1:
        source.note("several sheets could be taxonomies, and the first is read.", doubt=True)
    return from_rows(with_header[0] if with_header else max(source.sheets, key=len), source)


def from_rows(rows: Rows, source: Source, *, has_header: bool = False) -> Draft:
    rows = [row for row in ([clean(cell) for cell in row] for row in rows) if any(row)] or [[]]
    table = Ranks(rows, 0 if has_header else _find_header(rows, source))
    header, body = table.header, table.body
    if body and is_total(body[-1]):
        source.note("the last row is a total, and is left out.")
        body.pop()
    if not body:
        raise LabelwarpError("The table has no rows. List at least one class in it.")
    if any("=" in given for given in source.columns):
        header = _with_roles(table, source)
    elif source.columns:
        return table.read([table.column(name, "--columns") for name in source.columns])
    roles, filled = [columns.role(name) for name in header], table.filled
    if not _is_ranks(header):
        if columns.LINKS.intersection(roles) and (source.parent_first is None or len(filled) != 2):
            draft, used = links.read(header, table)
            said = listed(f"{role} is {table.titles(column)}" for role, column in used.items())
            source.note(f"of its columns, {said}. --columns overrides that.")
            return draft
        named = [column for column in filled if roles[column] == "path"]
        arrows = [c for c in filled if 2 * sum(bool(paths.ARROW.search(row[c])) for row in body) >= len(body)]
        if with_paths := named + arrows if source.columns else arrows + named:
            source.note(f"the paths are in {table.titles(with_paths[0])}. --columns overrides that.")
            return paths.from_lines(table.cells[with_paths[0]], source.parent_first)
    return _from_columns(header, table, columns.ends(header) or table.choose(), source)


def _from_columns(header: list[str], table: Ranks, chosen: list[int], source: Source) -> Draft:
    if len(chosen) == 1:
        draft = paths.from_lines(table.cells[chosen[0]], source.parent_first)
    elif len(chosen) == 2 and not _is_ranks(header) and not table.is_stepped(chosen):
        draft = edges.from_pairs([[row[column] for column in chosen] for row in table.body], source)
    else:
        if source.parent_first is None:
            table.require_nested(chosen := table.top_first(chosen))
        elif not source.parent_first:
            chosen = chosen[::-1]
        draft = table.read(chosen)
    unused = [repr(name) for column, name in enumerate(header) if name and column not in chosen]
    rest = f" Not used as ranks: {listed(unused)}." if unused else ""
    source.note(f"the classes are in {table.titles(*chosen)}.{rest} --columns overrides that.")
    return draft


def _with_roles(table: Ranks, source: Source) -> list[str]:
    """A header of only the roles that the user gave."""
    renamed = [""] * len(table.header)
    for role, _, name in (given.partition("=") for given in source.columns):
        renamed[table.column(name, "--columns")] = choose(_ROLES, role.strip(), "role of a column")
    return renamed


def _find_header(rows: Rows, source: Source) -> int | None:
    given = {
        folded(name) for column in source.columns if not (name := column.split("=")[-1].strip()).isdecimal()
    }
    if given:
        return max(range(min(len(rows), _TITLE_ROWS)), key=lambda n: len(given & set(map(folded, rows[n]))))
    return found if (found := _header_row(rows)) is not None else _unknown_header_row(rows, source)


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
        names_parent = len(cells) > 1 and any(cell.lower() == "parent" for cell in cells)
        if links or names_parent or _is_ranks(cells) or columns.ends(cells):
            below = {cell for later in rows[number + 1 : number + 1000] if later != row for cell in later}
            if not below.issuperset(cells):
                return number
    return None


def _unknown_header_row(rows: Rows, source: Source) -> int | None:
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
        source.note(
            f"taking the row {listed(cells)} as a header. If it is data, put a header above it.", doubt=True
        )
        return start
    return None
