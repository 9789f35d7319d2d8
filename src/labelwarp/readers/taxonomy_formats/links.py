"""Tables in which a row names its parents or its children, by id or by name."""

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.tables import Rows
from labelwarp.readers.taxonomy_formats import columns
from labelwarp.readers.taxonomy_formats.draft import Draft
from labelwarp.readers.taxonomy_formats.entries import NodeRecord, from_entries


def read(header: list[str], body: Rows) -> tuple[Draft, dict[str, int]]:
    """The graph, and the column that each role was found in."""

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
    if identifier is None and (parent is None or child is None):
        identifier = _referred_to(body, link, name)
    if name is None and (identifier is None or not columns.role(header[identifier])):
        others = [
            n
            for n, title in enumerate(header)
            if title and n not in (link, identifier) and not columns.is_remark(title)
        ]
        if len(others) > 1 or (not others and identifier is None):
            raise LabelwarpError(
                f"Which of {listed(filter(None, header))} is the class? Say as in --columns name=1,parent=2."
            )
        name = others[0] if others else None

    by_id = columns.role(header[link]) in ("parent id", "child id")
    ids, names, references = ({cell(row, number) for row in body} for number in (identifier, name, link))
    by_name = name is not None and not by_id and len(references & ids) <= len(references & names)
    if by_name and len(ids) > len(names):  # the ids number the rows, and a class has one for each parent
        identifier = None
    is_list, known = columns.is_plural(header[link]), ids | names
    parent_name = column("parent") if by_id else None

    entries = []
    for row in body:
        entry = NodeRecord(cell(row, identifier), cell(row, name))
        if row[link] and (not entry.key or cell(row, parent_name)):
            entries.append(
                NodeRecord(row[link], cell(row, parent_name)) if by_id else NodeRecord(name=row[link])
            )
        if entry.key:
            linked = columns.split_list(row[link]) if is_list and row[link] not in known else [row[link]]
            (entry.children if parent is None else entry.parents).extend(filter(None, linked))
            entry.aliases = columns.split_list(cell(row, alias))
            entries.append(entry)
    used = {"id": identifier, "name": name, "child" if parent is None else "parent": link, "alias": alias}
    return from_entries(entries, refer_by_id=by_id), {role: n for role, n in used.items() if n is not None}


def _referred_to(body: Rows, link: int, name: int | None) -> int | None:
    """The column of ids, whatever its heading: it has no repeats, and most references are in it."""
    cells = list(zip(*body, strict=True))
    references = set(cells[link]) - {""}
    hits = {
        n: len(references.intersection(column))
        for n, column in enumerate(cells)
        if len(set(column)) == len(body)
    }
    best = max(hits.keys() - {link}, key=lambda n: (hits[n], n == name, -n), default=None)
    return best if best is not None and best != name and 2 * hits[best] > len(references) else None
