"""Rows and records that refer to each other by id or by name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from labelwarp.errors import LabelwarpError, listed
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
