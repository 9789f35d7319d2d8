"""What the table says now of each photo that the latest model knows, and how Browse shelves those."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Literal

import numpy as np

from labelwarp.cells import guarded
from labelwarp.labelling.store import LiveStore
from labelwarp.labelling.view import Json, View
from labelwarp.readers.answers.journal import Cells
from labelwarp.readers.answers.table import EditableTable
from labelwarp.readers.marks import NEW_CLASS, NONE_OF_THESE, SKIPPED, is_no_class
from labelwarp.readers.roles import UNLABELLED, Roles
from labelwarp.validation.decision import DEFAULT_THRESHOLD

Filter = Literal["all", "mine", "guessed", "unsure", "skipped", "outside"]

_GROUPS = 12
_GROUP_PHOTOS = 12  # they start ticked, so all must fit into the window


class Tally:
    """The table at one `version` of the store. `cells` and `kinds` have an entry for each row of the view.

    A kind is `labelled`, `left`, `skipped`, `outside`, `mistyped`, `tested` or `gone`.
    """

    def __init__(self, store: LiveStore, view: View) -> None:
        self.view, self.version, self._store = view, store.version, store
        self._is_no_label = cache(lambda label: Roles(store.options.treat).of(label) == UNLABELLED)
        self.cells = list(map(self._cells, range(len(view.ids))))
        self.kinds = list(map(self._kind, range(len(view.ids)), self.cells))
        self.counts = Counter(self.kinds)

    @cached_property
    def digest(self) -> int:
        """A hash of the labels and of the changes to the classes."""
        labels = zip(self.view.ids, self.cells, strict=True)
        given = [(photo, each.label) for photo, each in labels if each and each.label]
        return hash(frozenset([*given, *self._store.journal.classes.items()]))

    def rows(self, kind: str, among: Iterable[int | None]) -> Iterator[int]:
        return (row for row in among if row is not None and self.kinds[row] == kind)

    def _cells(self, row: int) -> Cells | None:
        """Neither a word such as `unlabelled` is a label, nor the name of a folder that is no class."""
        if (key := self.view.keys[row]) not in self._store.table:
            return None
        cells = self._store.table.cells(key)
        if self.view.evidence.tags is not None and not cells.state and self._store.is_typed(key):
            # Its labels may be spread over several rows or folders.
            cells = cells._replace(label=self.view.dataset.labels[row] or cells.label)
        is_folder = row in self.view.mistyped_rows and cells.label == self._store.given(key)
        return cells._replace(label="") if is_folder or self._is_no_label(cells.label) else cells

    def _kind(self, row: int, cells: Cells | None) -> str:
        view = self.view
        if cells is None or view.dataset.parts[row] == "test":
            return "tested" if cells else "gone"
        if not cells.label:
            return "skipped" if cells.state == SKIPPED else "left"
        if is_no_class(cells.label):
            return "outside"
        is_known = row not in view.mistyped_rows or view.knows(cells.label) or NEW_CLASS in cells.state
        return "labelled" if is_known else "mistyped"


class Catalogue:
    """Every photo under its label or the model's guess: what Browse shows, and the table that it downloads.

    A photo lies on one shelf. `shelves` has their labels: the classes first, and last "" for no guess.
    """

    def __init__(self, tally: Tally) -> None:
        self.tally, self._view = tally, (view := tally.view)
        labels, classes = [cells.label if cells else "" for cells in tally.cells], view.dataset.classes
        spelt = {label: view.class_of(label) for label in set(labels)}
        self.shelves = [
            *classes.names,
            *sorted({*spelt.values(), *view.adviser.answer_names} - {*classes.names, ""}),
            "",
        ]
        numbers = {label: number for number, label in enumerate(self.shelves)}
        self._labels = np.array([numbers[spelt[label]] for label in labels])
        guessed = np.array([numbers[name] for name in view.adviser.answer_names] or [0])
        self._guesses = np.where(view.adviser.has_guess, guessed[view.likeliest], numbers[""])
        self._is_given = given = self._labels != numbers[""]
        self._answers = np.where(given, self._labels, self._guesses)
        kinds, outside = np.array(tally.kinds), self._labels == numbers.get(NONE_OF_THESE, -1)
        is_sure = view.adviser.has_guess & (view.confidence >= DEFAULT_THRESHOLD) & ~view.possibly_new
        self._filters = {
            "all": kinds != "gone",
            "mine": given & ~outside,
            "guessed": ~given & view.adviser.has_guess,
            "unsure": ~given & ~is_sure,
            "skipped": kinds == "skipped",
            "outside": outside,
        }

    def listing(self, show: Filter, search: str, by_guess: bool, shelf: str | None) -> Json:
        """The ids of the photos that match, by shelf, labelled ones first and then the surest guesses."""
        view, on = self._view, self._guesses if by_guess else self._answers
        rows = np.flatnonzero(self._filters["all"] & self._filters[show])
        if word := unicodedata.normalize("NFC", search.strip()).casefold():
            rows = rows[[word in view.folded_names[row] for row in rows.tolist()]]
        sizes = np.bincount(on[rows], minlength=len(self.shelves)).tolist()
        labelled = np.bincount(self._labels, minlength=len(self.shelves)).tolist()
        if shelf is not None:
            rows = rows[on[rows] == (self.shelves.index(shelf) if shelf in self.shelves else -1)]
        rows = rows[np.lexsort((-view.confidence[rows], ~self._is_given[rows], on[rows]))]
        shelves = [
            {"label": label, "title": view.title(label), "photos": sizes[number], "labels": labelled[number]}
            for number, label in enumerate(self.shelves)
            if sizes[number] or number < len(view.dataset.classes)
        ]
        photos = [view.ids[row] for row in rows.tolist()]
        return {"photos": photos, "shelves": shelves, "groups": self._groups()}

    def tile(self, row: int) -> Json:
        label, guess = (self._view.title(self.shelves[each[row]]) for each in (self._labels, self._guesses))
        about = {"label": label, "guess": guess, "probability": float(self._view.confidence[row])}
        return self._view.photo(row) | about | {"source": self._source(row)}

    def predictions(self, table: EditableTable) -> Iterator[list[str]]:
        """A table of each photo's label, or else of the model's guess."""
        yield ["path", "answer", "source", "guess", "probability"]
        for row in np.flatnonzero(self._filters["all"]).tolist():
            answer, guess = self.shelves[self._answers[row]], self.shelves[self._guesses[row]]
            cells = [table.get(self._view.keys[row], "path"), answer, self._source(row), guess]
            yield [*map(guarded, cells), f"{self._view.confidence[row]:.3f}" if guess else ""]

    def _source(self, row: int) -> str:
        return "label" if self._is_given[row] else "unsure" if self._filters["unsure"][row] else "guess"

    def _groups(self) -> list[Json]:
        """The most typical photos of each discovered group. Those that are kept for testing stay out."""
        view, found = self._view, []
        for group in view.adviser.discoveries:
            rows = list(self.tally.rows("left", group.rows))
            shown = [view.ids[row] for row in rows if not view.is_reserved[row]][:_GROUP_PHOTOS]
            # Once most of it has been answered, a group waits for the next fit.
            if shown and 2 * len(rows) > len(group.rows):
                nearest = group.nearest and view.title(group.nearest)
                found.append(
                    {"photos": shown, "size": len(rows), "nearest": nearest, "isNew": group.possibly_new}
                )
        return found[:_GROUPS]
