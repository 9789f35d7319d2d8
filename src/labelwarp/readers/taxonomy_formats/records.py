"""JSON or YAML records with a name or an id, and their parents or children as references or nested records.

Other keys, such as Open Images' `Part`, are no is-a relation and are passed over.
"""

from typing import Any

from labelwarp.errors import LabelwarpError
from labelwarp.readers.documents import as_list, scalar
from labelwarp.readers.tables import records_as_rows, tidy
from labelwarp.readers.taxonomy_formats import columns, nested, table
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.readers.taxonomy_formats.links import NodeRecord, from_entries


def recognises(source: Source) -> bool:
    return source.is_document and bool(_find(source.document))


def read(source: Source) -> Draft:
    records = _find(source.document)
    if not records:
        raise LabelwarpError('There are no records such as {"id": 2, "name": "dog", "parent": 1}. Add some.')
    if all(isinstance(record, list) for record in records):
        return table.from_rows(tidy(map(_cell, row) for row in records), source)
    if strays := [record for record in records if not isinstance(record, dict)]:
        raise LabelwarpError(f"{strays[0]!r:.60} stands among the records and is none. Remove it.")
    keys, *values = records_as_rows(records)
    linked = [key for key in keys if columns.role(key) in columns.LINKS]
    is_nested = any(isinstance(record.get(key), dict | list) for record in records for key in linked)
    if source.columns or not is_nested:
        return table.from_rows([keys, *(list(map(_cell, row)) for row in values)], source, has_header=True)
    entries: list[NodeRecord] = []
    for record in records:
        _collect(record, entries)
    return from_entries(entries, refer_by_id=any(columns.role(key) in columns.ID_LINKS for key in linked))


def _find(document: Any, wrappers: int = 2) -> list[Any]:
    """The records of a list, of a mapping from ids, or of a wrapper such as COCO's `categories`."""
    if isinstance(document, list):
        items = [item for item in document if item is not None]
        is_rows = all(isinstance(row, list) and all(map(_is_cell, row)) for row in items)
        alike = all(_is_flat(item) and item.keys() == items[0].keys() for item in items) and len(items) > 1
        return items if is_rows or alike or 2 * sum(map(_is_record, items)) > len(items) else []
    if not isinstance(document, dict):
        return []
    if _has_name(document) and _has_link(document):
        return [document]
    values = list(document.values())
    linked = sum(map(_has_link, values)) if all(isinstance(value, dict) for value in values) else 0
    if len(values) > 1 and 2 * linked > len(values) and any(map(_refers, values)):
        return [value if _named(value, "id") else {"id": key, **value} for key, value in document.items()]
    if not wrappers or (nested.has_sections(document) and len(document) > 1):
        return []
    found = [_find(value, wrappers - 1) for value in values]
    if not document.keys() & {"edges", "links", "implications", "data", "rows"}:
        found = [records for records in found if any(map(_is_record, records))]  # not just lists in a tree
    return max(found, key=lambda records: (any(map(_refers, records)), bool(records)), default=[])


def _is_cell(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _is_flat(item: Any) -> bool:
    return isinstance(item, dict) and len(item) > 1 and all(map(_is_cell, item.values()))


def _cell(value: Any) -> str:
    return scalar(value) if _is_cell(value) and str(value or "").strip() else ""


def _named(record: dict[str, Any], role: str) -> str:
    """The value of the best key with that role."""
    keys = sorted((key for key in record if columns.role(key) == role), key=columns.preference)
    return next(filter(None, (_cell(record[key]) for key in keys)), "")


def _has_name(record: dict[str, Any]) -> bool:
    return bool(_named(record, "name") or _named(record, "id"))


def _has_link(record: dict[str, Any]) -> bool:
    return any(columns.role(key) in columns.LINKS for key in record)


def _is_record(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    ranks = sum(columns.is_rank(key) and isinstance(value, str) for key, value in item.items())
    return _has_name(item) or _refers(item) or ranks > 1


def _refers(item: Any) -> bool:
    """Whether this names a parent or a child, where a nested tree would have a class called `child`."""
    if not isinstance(item, dict):
        return False
    links = [key for key in item if columns.role(key) in columns.LINKS and item[key]]
    if any(_has_name(item) or isinstance(item[key], str) or key.lower() != "child" for key in links):
        return True
    return bool(columns.ends([key for key, value in item.items() if isinstance(value, str)]))


def _collect(record: dict[str, Any], entries: list[NodeRecord]) -> str:
    entry = NodeRecord(_named(record, "id"), _named(record, "name"))
    if not entry.key:
        raise LabelwarpError(f"The record {record!r:.80} has no name or id. Give it one.")
    entries.append(entry)
    targets = {"parent": entry.parents, "child": entry.children, "alias": entry.aliases}
    for key, value in record.items():
        target = targets.get(columns.relative(key))
        for item in as_list(value):
            if target is not None and item not in (None, ""):
                target.append(_collect(item, entries) if isinstance(item, dict) else scalar(item))
    return entry.key
