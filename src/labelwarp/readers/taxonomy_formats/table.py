"""CSV, TSV and xlsx: parent and child columns, id and parent columns, a path column, or a column a rank."""

from collections import Counter

from labelwarp.errors import LabelwarpError, choose, listed
from labelwarp.readers.tables import Rows, column_named, column_title, sniff_delimiter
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
    rows = [row for row in ([clean(cell) for cell in row] for row in rows) if any(row)]
    start = 0 if has_header or not rows else _find_header(rows, source)
    header = [""] * len(rows[0]) if start is None else rows[start] if rows else []
    body = [
        row for row in rows[0 if start is None else start + 1 :] if row != header
    ]  # printed tables repeat it
    if body and is_total(body[-1]):
        source.note("the last row is a total, and is left out.")
        body.pop()
    if not body:
        raise LabelwarpError("The table has no rows. List at least one class in it.")
    ranks, shown = Ranks(header, body), header
    if any("=" in given for given in source.columns):
        header = _with_roles(header, source)
    elif source.columns:
        return ranks.read([column_named(name, header, "--columns") for name in source.columns])
    roles = [columns.role(name) for name in header]
    filled = [number for number, column in enumerate(zip(*body, strict=True)) if any(column)]
    if not _is_ranks(header):
        if columns.LINKS.intersection(roles) and (source.parent_first is None or len(filled) != 2):
            draft, used = links.read(header, body)
            said = listed(f"{role} is {column_title(shown, column)}" for role, column in used.items())
            source.note(f"of its columns, {said}. --columns overrides that.")
            return draft
        with_paths = [number for number in filled if roles[number] == "path" and source.columns]
        with_paths += [
            n for n in filled if 2 * sum(bool(paths.ARROW.search(row[n])) for row in body) >= len(body)
        ]
        if with_paths := with_paths + [number for number in filled if roles[number] == "path"]:
            source.note(f"the paths are in {column_title(shown, with_paths[0])}. --columns overrides that.")
            return paths.from_lines([row[with_paths[0]] for row in body], source.parent_first)
    return _from_columns(header, body, ranks, columns.ends(header) or ranks.choose(), source)


def _from_columns(header: list[str], body: Rows, ranks: Ranks, chosen: list[int], source: Source) -> Draft:
    if len(chosen) == 1:
        draft = paths.from_lines([row[chosen[0]] for row in body], source.parent_first)
    elif len(chosen) == 2 and not _is_ranks(header) and not ranks.is_stepped(chosen):
        draft = edges.from_pairs([[row[column] for column in chosen] for row in body], source)
    else:
        if source.parent_first is None:
            ranks.require_nested(chosen := ranks.top_first(chosen))
        elif not source.parent_first:
            chosen = chosen[::-1]
        draft = ranks.read(chosen)
    unused = [repr(name) for column, name in enumerate(header) if name and column not in chosen]
    rest = f" Not used as ranks: {listed(unused)}." if unused else ""
    titles = listed(column_title(header, column) for column in chosen)
    source.note(f"the classes are in {titles}.{rest} --columns overrides that.")
    return draft


def _with_roles(header: list[str], source: Source) -> list[str]:
    """A header of only the roles that the user gave."""
    renamed = [""] * len(header)
    for role, _, name in (given.partition("=") for given in source.columns):
        renamed[column_named(name, header, "--columns")] = choose(_ROLES, role.strip(), "role of a column")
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
