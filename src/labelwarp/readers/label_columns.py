"""Which columns of a label table hold the image, the label, the split and the group."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.label_formats import NoLabelsError
from labelwarp.readers.locating import Locator, names_image
from labelwarp.readers.nested import unnest
from labelwarp.readers.options import NO_COLUMN, ReadOptions
from labelwarp.readers.roles import Roles
from labelwarp.readers.tables import Rows, column_named, column_title
from labelwarp.readers.words import is_number, is_total, vocabulary, words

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


class LabelTable:
    """Titles and notes may stand above the header. Without one, `header` is blank."""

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
        self.header = [""] * len(rows[0]) if start is None else rows[start]
        # Tables that were joined end to end repeat their header.
        self.body = [row for row in rows[first if start is None else start + 1 :] if row != self.header]
        if len(self.body) > 1 and is_total(self.body[-1]):
            self.body.pop()
        if (
            start is not None
            and first == start + 2
            and self._is_image is names_image
            and _are_types(*rows[first - 1 : first + 1])
        ):
            del self.body[0]

    def columns(self, *, with_labels: bool) -> Columns:
        options = self._options
        path = self._choose(options.path_column, "--path-column", self._path)
        if path is None:
            raise LabelwarpError("--path-column cannot be none. Give the column that names the images.")
        others = [column for column, values in enumerate(self._values) if values and column != path]
        if not with_labels:
            others = [column for column in others if not _is_named(self.header[column], _LABELS | _CLASSES)]
        if options.label_column not in (None, NO_COLUMN):
            others = [
                c for c in others if c != column_named(options.label_column, self.header, "--label-column")
            ]
        split = self._choose(options.split_column, "--split-column", lambda: self._split(others))
        others = [column for column in others if column != split]
        marks = (
            self._marks(others) if options.multi_label and with_labels and not options.label_column else []
        )
        groups = [
            column for column in others if column not in marks and _is_named(self.header[column], _GROUPS)
        ]
        given_group = self._choose(options.group_column, "--group-column", lambda: None)
        others = [column for column in others if column != given_group]
        if not with_labels or options.label_column == NO_COLUMN:
            labels = []
        elif options.label_column is not None:
            labels = [column_named(options.label_column, self.header, "--label-column")]
        else:
            labels = marks or self._labels(
                [column for column in others if column not in groups] or others, path
            )
        group = self._group(groups, labels) if options.group_column is None else given_group
        return Columns(path, labels, split, group)

    def is_nested(self, columns: Sequence[int]) -> bool:
        """Whether one of them held JSON, whose labels are already apart."""
        return not self._nested.isdisjoint(columns)

    @cached_property
    def _values(self) -> list[set[str]]:
        return [set(column) - {""} for column in zip(*self.body, strict=True)]

    def _choose(self, given: str | None, option: str, infer: Callable[[], int | None]) -> int | None:
        return (
            infer()
            if given is None
            else None
            if given == NO_COLUMN
            else column_named(given, self.header, option)
        )

    def _path(self) -> int:
        """Ids and labels may both be numbers that name files, and then there are more ids."""
        counts = [sum(map(self._is_image, values)) for values in self._values]
        likely = [column for column, count in enumerate(counts) if count and 2 * count >= max(counts)]
        return min(likely, key=lambda column: (not _is_named(self.header[column], _PATHS), -counts[column]))

    def _split(self, columns: Sequence[int]) -> int | None:
        def holds_splits(column: int) -> bool:
            parts = {self._roles.part(value) for value in list(self._values[column])[:100]}
            return (
                None not in parts
                and len(parts) > 1
                and (bool(self._nested) or not _is_named(self.header[column], _LABELS | _CLASSES))
            )

        named = [
            c for c in columns if _is_named(self.header[c], _SPLITS) or words(self.header[c]) & FLAGS.keys()
        ]
        telling = [column for column in named if any(map(self._roles.part, list(self._values[column])[:100]))]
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
            if named and not any(self._values[column] for column in named):
                return []
        marks = [c for c in columns if self.header[c] and {v.lower() for v in self._values[c]} <= YES | NO]
        if len(marks) > 1:
            return marks
        if any(self.header):
            columns = [c for c in columns if not words(self.header[c]) & _REMARKS]
            columns = [
                c for c in columns if not words(self.header[c]) <= _FILLERS or self._repeats(c)
            ] or columns
        elif len(columns) > 1:  # a label beside a box or a size
            columns = [
                column for column in columns if not all(map(is_number, self._values[column]))
            ] or columns
        if len(columns) > 1 or (columns and any(self.header) and not self._could_be_labels(columns[0])):
            raise self._unclear("labels", "--label-column", columns)
        return columns

    def _marks(self, columns: list[int]) -> list[int]:
        """The columns of 0 and 1 for several labels, whatever their headings, unless another lists labels."""
        cells = {c: {value.lower() for value in self._values[c]} - GAPS for c in columns if self.header[c]}
        marks = [column for column, values in cells.items() if values and values <= YES | NO | _SIGNED]
        listing = (c for c in cells if c not in marks and _is_named(self.header[c], _LABELS | _CLASSES))
        if len(marks) < 2 or self._nested or next(listing, None) is not None:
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
        return min(columns, key=lambda column: all(map(is_number, self._values[column])))

    def _repeats(self, column: int) -> bool:
        return len(self._values[column]) < sum(bool(row[column]) for row in self.body)

    def _could_be_labels(self, column: int) -> bool:
        return self._repeats(column) or len(self._values[column]) < _ONE_EACH

    def _group(self, columns: list[int], labels: list[int]) -> int | None:
        """The coarsest. A column whose values each gather whole classes is a level of the taxonomy."""
        classes = [tuple(row[label] for label in labels) for row in self.body]

        def is_a_level(column: int) -> bool:
            pairs = set(zip(classes, (row[column] for row in self.body), strict=True))
            return len(pairs) == len(set(classes)) > len({value for _, value in pairs})

        found = [column for column in columns if column not in labels and not is_a_level(column)]
        return min(found, key=lambda column: len(self._values[column]), default=None)

    def _unclear(self, what: str, option: str, columns: Sequence[int]) -> LabelwarpError:
        titles = listed(column_title(self.header, column) for column in columns)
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
    known = [
        cell
        for cell in row
        if _is_named(cell, _PATHS | _LABELS | _CLASSES | {"id"}) and not cell[-1].isdigit()
    ]
    return bool(known) and sum(map(bool, row)) > (len(row) > 1)
