"""Migrates a table of release 0.2, whose own columns had other headings."""

from labelwarp.readers.answers.journal import Journal
from labelwarp.readers.answers.table import OURS, EditableTable
from labelwarp.readers.marks import ANSWER, MARKS, OLD_HEADINGS

_OLD = "old"


def migrate(table: EditableTable, journal: Journal) -> None:
    """Rename a column that holds only our values. Of one that was shared with the user, copy our values."""
    header = table.header
    has_old_marks = all(OLD_HEADINGS[role] in header for role in MARKS)
    if set(OURS) & set(header) or not (journal.has_version_1 or has_old_marks):
        return
    columns = {heading.lower(): column for column, heading in enumerate(header)}
    numbers = {(change.path, str(number)) for number, change in journal.changes.items()}
    for role, old in OLD_HEADINGS.items():
        if (column := columns.get(old)) is None:
            continue
        table.columns[_OLD] = column
        filled = {photo: cell for photo in table if (cell := table.get(photo, _OLD))}
        ours = {
            photo: cell
            for photo, cell in filled.items()
            if cell in MARKS.get(role, ())
            or (role == ANSWER and (table.get(photo, "path"), cell.removesuffix(".0")) in numbers)
        }
        if header[column] == old and ours == filled and (ours or role != ANSWER):
            table.rename(column, role)
        else:
            for photo in ours.keys() & journal.latest.keys():
                table.set(photo, {role: ours[photo]})
        del table.columns[_OLD]
