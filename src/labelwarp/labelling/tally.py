"""What the table says now of each photo that the latest model knows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from labelwarp.labelling.store import LiveStore
from labelwarp.labelling.view import View
from labelwarp.readers.answers.journal import Cells
from labelwarp.readers.marks import NEW_CLASS, SKIPPED, is_no_class
from labelwarp.readers.roles import UNLABELLED, Roles


class Tally:
    """It holds for one `version` of the store. `cells` and `kinds` have an entry for each row of the view.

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
