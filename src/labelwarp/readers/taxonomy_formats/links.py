"""Rows and records that name their parents or their children, by id or by name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.tables import Table
from labelwarp.readers.taxonomy_formats import columns
from labelwarp.readers.taxonomy_formats.draft import Draft

# What databases write for "no parent". These mean it only where ids are used and none of them is one.
_NO_ID = {"0", "-1", "-", "#", "null", "none", "nil", "na", "n/a", "nan", "\\n", "root", "false"}


@dataclass
class NodeRecord:
    id: str = ""
    name: str = ""
    parents: list[str] = field(default_factory=list)
    children: list[str] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        return self.id or self.name


def from_entries(entries: Sequence[NodeRecord], *, refer_by_id: bool) -> Draft:
    """Link the entries into a draft. Unless `refer_by_id`, a reference may be a name.

    An entry that is its own parent is a root.
    """
    draft = Draft()
    named = defaultdict(set)
    for entry in entries:
        draft.add(entry.key)
        if entry.id and entry.name:
            named[entry.name].add(entry.id)
            if (earlier := draft.labels.setdefault(entry.id, entry.name)) != entry.name:
                raise LabelwarpError(
                    f"The id {entry.id!r} is both {earlier!r} and {entry.name!r}. Change one."
                )
    keys = set(draft.nodes)
    references = [reference for entry in entries for reference in (*entry.parents, *entry.children)]
    has_ids = any(entry.id for entry in entries)
    by_id = has_ids and (
        refer_by_id or sum(r in keys for r in references) > sum(r in named for r in references)
    )

    def resolve(reference: str, entry: NodeRecord) -> str | None:
        if not by_id and reference in named:
            if len(ids := sorted(named[reference])) > 1:
                raise LabelwarpError(f"{reference!r} names the ids {listed(ids)}. Refer to one by its id.")
            return ids[0]
        if reference in keys or not (by_id or reference == "-"):
            return reference
        if (whole := reference.removesuffix(".0")) in keys:  # pandas writes ids beside gaps as floats
            return whole
        if whole.lower() in _NO_ID:
            return None
        if named:
            raise LabelwarpError(
                f"{entry.name or entry.id!r} refers to the id {reference!r}, which nothing has. "
                "Add that entry, or correct the id."
            )
        return reference

    for entry in entries:
        for reference in entry.parents:
            if (parent := resolve(reference, entry)) not in (None, entry.key):
                draft.add(entry.key, parent)
        for reference in entry.children:
            if (child := resolve(reference, entry)) is not None:
                draft.add(child, entry.key)
    for entry in entries:
        for alias in entry.aliases:
            draft.add_alias(alias, entry.key)
    return draft


def read(header: list[str], table: Table) -> tuple[Draft, dict[str, int]]:
    """The graph, and the column that each role was found in."""

    def column(*roles: str) -> int | None:
        """The best column of the first of these roles that has any."""
        for role in roles:
            if found := [number for number, name in enumerate(header) if columns.role(name) == role]:
                return min(found, key=lambda number: columns.preference(header[number]))
        return None

    def cell(row: list[str], number: int | None) -> str:
        return "" if number is None else row[number]

    parent, child, alias = column("parent id", "parent"), column("child id", "child"), column("alias")
    link = next(number for number in (parent, child) if number is not None)
    if parent is None or child is None:
        identifier, name = column("id"), column("name")
        if identifier is None:
            identifier = _referred_to(table, link, name)
    else:
        identifier, name = column("child id"), column("child", "name")
    if name is None and (identifier is None or not columns.role(header[identifier])):
        titled = (number for number, title in enumerate(header) if title and not columns.is_remark(title))
        others = [number for number in titled if number not in (link, identifier)]
        if len(others) > 1 or (not others and identifier is None):
            raise LabelwarpError(
                f"Which of {listed(filter(None, header))} is the class? Say as in --columns name=1,parent=2."
            )
        name = others[0] if others else None

    by_id = columns.role(header[link]) in columns.ID_LINKS
    ids, names, references = (
        {cell(row, number) for row in table.body} for number in (identifier, name, link)
    )
    by_name = name is not None and not by_id and len(references & ids) <= len(references & names)
    if by_name and len(ids) > len(names):  # the ids number the rows, and a class has one for each parent
        identifier = None
    is_list, known = columns.is_plural(header[link]), ids | names
    parent_name = column("parent") if by_id else None

    entries = []
    for row in table.body:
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


def _referred_to(table: Table, link: int, name: int | None) -> int | None:
    """The column of ids, whatever its heading: it has no repeats, and most references are in it."""
    references = table.values[link]
    unique = (number for number, cells in enumerate(table.cells) if len(set(cells)) == len(cells))
    hits = {number: len(references & table.values[number]) for number in unique}
    best = max(hits.keys() - {link}, key=lambda n: (hits[n], n == name, -n), default=None)
    return best if best is not None and best != name and 2 * hits[best] > len(references) else None
