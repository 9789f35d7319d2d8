"""Which columns of a label table hold the image, the label, the split and the group."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from labelwarp.errors import LabelwarpError
from labelwarp.readers.label_formats import NoLabelsError, unnest
from labelwarp.readers.locating import Locator, names_image
from labelwarp.readers.options import NO_COLUMN, ReadOptions
from labelwarp.readers.roles import Roles
from labelwarp.readers.tables import Rows, Table
from labelwarp.readers.words import is_total, vocabulary, words

YES, NO = vocabulary("1 1.0 true yes"), vocabulary("0 0.0 false no") | {""}
GAPS = vocabulary("? na n/a nan")  # in a column of 0 and 1
# A heading over a column of yes and no, and the splits that those two mean.
FLAGS = {
    **dict.fromkeys(["isvalid", "isval", "isvalidation"], ("val", "train")),
    **dict.fromkeys(["istest", "istesting"], ("test", "train")),
    **dict.fromkeys(["istrain", "istraining"], ("train", "test")),
}

_SIGNED = vocabulary("-1 -1.0")
_FILLERS = vocabulary("id ids name names no number code key uid index idx")
_QUALIFIERS = vocabulary("image img data true ground object annotation")
_PATHS = vocabulary(
    "path filepath file filename fname image imagepath imagename imageid img photo picture url"
)
_LABELS = vocabulary("label labels truth groundtruth")
_CLASSES = vocabulary(
    "class classname classes category categories target species breed choice tag tags diagnosis dx y "
    "scientific"
)
_SPLITS = vocabulary("split partition subset set")
_GROUPS = vocabulary(
    "group sequence seq burst patient lesion subject video session event observation individual specimen "
    "study case encounter series slide participant visit"
)
_REMARKS = vocabulary("width height size date time timestamp note notes comment comments url")
_TITLE_ROWS = 20
_ONE_EACH = 10  # from this many images, a column without a repeat is more likely to be ids than labels


@dataclass(frozen=True)
class Columns:
    path: int
    labels: list[int]
    """None, one, or a column of 0 and 1 for each class."""
    split: int | None
    group: int | None


class LabelTable(Table):
    """Titles and notes may stand above the header."""

    def __init__(self, rows: Rows, options: ReadOptions, locator: Locator) -> None:
        self._options, self._roles, self._nested = options, Roles(options.treat), unnest(rows)
        self._is_image: Callable[[str], bool] = names_image
        if not any(names_image(cell) for row in rows[:1000] for cell in row):
            self._is_image = locator.knows
        first = next(
            (number for number, row in enumerate(rows[:1000]) if any(map(self._is_image, row))), None
        )
        if first is None:
            raise NoLabelsError(
                "It names no images. It needs a column of paths such as photos/1.jpg, or of the names of "
                f"images in {locator.base} or in the --image-folder."
            )
        above = range(min(first, _TITLE_ROWS) - 1, -1, -1)
        start = next((number for number in above if _is_header(rows[number])), None)
        if start is None and first and (sum(map(bool, rows[first - 1])) > 1 or len(rows[0]) == 1):
            start = first - 1
        super().__init__(rows[first:] if start is None else rows, start)
        if len(self.body) > 1 and is_total(self.body[-1]):
            self.body.pop()
        if start == first - 2 and self._is_image is names_image and _are_types(rows[first - 1], rows[first]):
            del self.body[0]

    def columns(self) -> Columns:
        options = self._options
        path = self._path() if options.path_column is None else self._given("path")
        if path is None:
            raise LabelwarpError("--path-column cannot be none. Give the column that names the images.")
        label = self._given("label")
        others = [column for column in self.filled if column not in (path, label)]
        split = self._split(others) if options.split_column is None else self._given("split")
        others = [column for column in others if column != split]
        infers_labels = options.label_column is None
        marks = self._marks(others) if options.multi_label and infers_labels else []
        groups = [c for c in others if c not in marks and _is_named(self.header[c], _GROUPS)]
        group = self._given("group")
        others = [column for column in others if column != group]
        labels = [] if label is None else [label]
        if infers_labels:
            labels = marks or self._labels([c for c in others if c not in groups] or others, path)
        if options.group_column is None:
            group = self._group(groups, labels)
        return Columns(path, labels, split, group)

    def is_nested(self, columns: Sequence[int]) -> bool:
        """Whether one of them held JSON, whose labels are already apart."""
        return not self._nested.isdisjoint(columns)

    def _given(self, role: str) -> int | None:
        """The column that the option of this role names, if any."""
        name = getattr(self._options, f"{role}_column")
        return None if name in (None, NO_COLUMN) else self.column(name, f"--{role}-column")

    def _names_labels(self, column: int) -> bool:
        return _is_named(self.header[column], _LABELS | _CLASSES)

    def _path(self) -> int:
        """Ids and labels may both be numbers that name files, and then there are more ids."""
        counts = [sum(map(self._is_image, values)) for values in self.values]
        likely = [column for column, count in enumerate(counts) if count and 2 * count >= max(counts)]
        return min(likely, key=lambda column: (not _is_named(self.header[column], _PATHS), -counts[column]))

    def _split(self, columns: Sequence[int]) -> int | None:
        def parts_in(column: int) -> set[str | None]:
            return {self._roles.part(value) for value in list(self.values[column])[:100]}

        def holds_splits(column: int) -> bool:
            is_free = bool(self._nested) or not self._names_labels(column)
            return is_free and None not in (parts := parts_in(column)) and len(parts) > 1

        named = [
            c for c in columns if _is_named(self.header[c], _SPLITS) or words(self.header[c]) & FLAGS.keys()
        ]
        telling = [column for column in named if any(parts_in(column))]
        found = telling or named or list(filter(holds_splits, columns))
        if len(found) > 1:
            raise self._unclear("splits", "--split-column", found)
        return found[0] if found else None

    def _labels(self, columns: list[int], path: int) -> list[int]:
        if nested := [column for column in columns if column in self._nested]:
            return [self._one_of([c for c in nested if _is_named(self.header[c], _LABELS)] or nested)]
        for names in (_LABELS, _CLASSES):
            named = [c for c, heading in enumerate(self.header) if c != path and _is_named(heading, names)]
            if filled := [column for column in named if column in columns]:
                return [self._one_of(filled)]
            if named and not any(self.values[column] for column in named):
                return []
        marks = [c for c in columns if self.header[c] and {v.lower() for v in self.values[c]} <= YES | NO]
        if len(marks) > 1:
            return marks
        if any(self.header):
            columns = [c for c in columns if not words(self.header[c]) & _REMARKS]
            columns = [
                c for c in columns if not words(self.header[c]) <= _FILLERS or self._repeats(c)
            ] or columns
        elif len(columns) > 1:  # a label beside a box or a size
            columns = list(filter(self.has_text, columns)) or columns
        if len(columns) > 1 or (columns and any(self.header) and not self._could_be_labels(columns[0])):
            raise self._unclear("labels", "--label-column", columns)
        return columns

    def _marks(self, columns: list[int]) -> list[int]:
        """The columns of 0 and 1 for several labels, whatever their headings, unless another lists labels."""
        cells = {c: {value.lower() for value in self.values[c]} - GAPS for c in columns if self.header[c]}
        marks = [column for column, values in cells.items() if values and values <= YES | NO | _SIGNED]
        if len(marks) < 2 or self._nested or any(map(self._names_labels, cells.keys() - marks)):
            return []
        for column in cells.keys() - marks:
            strays = [row[column] for row in self.body if row[column].lower() not in YES | NO | GAPS]
            if 0 < 2 * len(strays) < sum(bool(row[column]) for row in self.body):
                raise LabelwarpError(
                    f"The column {self.header[column]!r} has {strays[0]!r} among 0 and 1. Correct it."
                )
        if signed := [column for column in marks if cells[column] & _SIGNED]:
            raise LabelwarpError(
                f"The column {self.header[signed[0]]!r} has -1, which may mean no or not known. Write 0 for "
                "no, and leave the cell empty where it is not known."
            )
        return marks

    def _one_of(self, columns: list[int]) -> int:
        """`class_id` and `class_name` say the same thing, and `class` and `species` do not."""
        if exact := [column for column in columns if self.header[column].lower() in _LABELS]:
            return exact[0]
        pairs = len({tuple(row[column] for column in columns) for row in self.body})
        if any(len({row[column] for row in self.body}) != pairs for column in columns):
            raise self._unclear("labels", "--label-column", columns)
        return max(columns, key=self.has_text)

    def _repeats(self, column: int) -> bool:
        return len(self.values[column]) < sum(bool(row[column]) for row in self.body)

    def _could_be_labels(self, column: int) -> bool:
        return self._repeats(column) or len(self.values[column]) < _ONE_EACH

    def _group(self, columns: list[int], labels: list[int]) -> int | None:
        """The coarsest. A column whose values each gather whole classes is a level of the taxonomy."""
        classes = [tuple(row[label] for label in labels) for row in self.body]

        def is_a_level(column: int) -> bool:
            pairs = set(zip(classes, (row[column] for row in self.body), strict=True))
            return len(pairs) == len(set(classes)) > len({value for _, value in pairs})

        found = [column for column in columns if column not in labels and not is_a_level(column)]
        return min(found, key=lambda column: len(self.values[column]), default=None)

    def _unclear(self, what: str, option: str, columns: Sequence[int]) -> LabelwarpError:
        titles = self.titles(*columns)
        return LabelwarpError(
            f"Cannot tell which column holds the {what}: {titles}? Give {option}, or {option} none."
        )


def _is_named(heading: str, names: frozenset[str]) -> bool:
    """Whether it has one of these words, and beside them only words such as `id`, `name` and `image`."""
    return bool(words(heading) & names) and words(heading) <= names | _FILLERS | _QUALIFIERS


def _are_types(row: list[str], below: list[str]) -> bool:
    """A row of types or units under the header. Above the first image it has `[t]`, `text` or nothing."""
    cell = row[next(column for column, cell in enumerate(below) if names_image(cell))]
    return bool(re.fullmatch(r"[\[(<].*[\])>]|str|string|text|path|object|\W*", cell, re.IGNORECASE))


def _is_header(row: list[str]) -> bool:
    headings = _PATHS | _LABELS | _CLASSES | {"id"}
    known = [cell for cell in row if _is_named(cell, headings) and not cell[-1].isdigit()]
    return bool(known) and sum(map(bool, row)) > (len(row) > 1)
