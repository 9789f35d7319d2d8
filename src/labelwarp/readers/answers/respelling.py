"""Labels that a spreadsheet has taken for numbers: it saves `007` as `7`, and `1.10` as `1.1`."""

import re
from collections import defaultdict

from labelwarp.readers.answers.journal import Journal
from labelwarp.readers.answers.table import EditableTable


def respelt_numbers(table: EditableTable, journal: Journal) -> dict[str, str]:
    """By photo, the label that the journal knows for the number in its cell, where they are spelt apart."""
    known = defaultdict(set)
    for label in {each.cells.label for each in journal.sightings.values()}:
        known[_number(label)].add(label)
    found = {}
    for photo in table if known.keys() - {None} else ():
        if (number := _number(label := table.get(photo, "label"))) is not None:
            own = journal.sightings[photo].cells.label if photo in journal.sightings else ""
            meant = {own} if _number(own) == number else known[number]
            if len(meant) == 1 and label not in meant:
                (found[photo],) = meant
    return found


def _number(label: str) -> float | None:
    return float(label) if re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", label) else None
