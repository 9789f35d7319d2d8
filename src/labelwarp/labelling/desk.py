"""What the page asks for and what it answers, against the table as it is now and the latest model."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from labelwarp.errors import LabelwarpError
from labelwarp.fitting.picks import Pick, mixed
from labelwarp.labelling.choices import Choice, new_label
from labelwarp.labelling.journal import Cells
from labelwarp.labelling.learner import Learner
from labelwarp.labelling.sheet import Sheet
from labelwarp.labelling.view import Json, View
from labelwarp.readers.marks import BY_MODEL, CHECKED, NEW_CLASS, NONE_OF_THESE, SKIPPED

_CARDS = 5  # the photo on show, and those that the browser loads ahead
_GRID = 24
_LEASE = 120.0  # seconds for which one tab's photos are not given to another


class Desk:
    def __init__(self, sheet: Sheet, learner: Learner) -> None:
        self._sheet, self._learner, self._lock = sheet, learner, threading.RLock()
        self._leases: dict[str, tuple[float, dict[str, Pick]]] = {}
        self._added: dict[str, Choice] = {}
        self._counted: tuple[int, Counter[str]] = -1, Counter()

    def learn(self) -> None:
        """Refit if the table has changed."""
        with self._lock:
            self._sheet.sync()
            version, asked = self._sheet.version, self._leased()
            is_due = version != self._learner.version and not self._sheet.trouble
            standing, journal = self._learner.standing, self._sheet.journal
            if standing and standing.point and standing.point not in journal.points:
                journal.add_point(standing.point)
        if is_due:
            self._learner.refit(version, asked)

    def state(self) -> Json:
        learner, sheet = self._learner, self._sheet
        troubles = [*learner.troubles.values()]
        if sheet.trouble:
            troubles.append(f"{sheet.trouble} Your answers are safe, and go into it as soon as they can.")
        found = {"embedding": learner.embedding, "troubles": troubles, "notices": sheet.notices}
        if learner.view is None:
            return {**found, "ready": False}
        with self._current() as view:
            return {
                **found,
                "ready": True,
                "counts": self._counts(view),
                "model": learner.version,
                "assessed": learner.assessed_version,
                "table": sheet.version,
                "choices": f"{view.choices_digest}-{len(self._added)}",
                "doubts": len(self.doubts()),
                "export": learner.export,
            }

    def choices(self) -> list[Json]:
        with self._current() as view:
            return [choice._asdict() for choice in self._choices(view).values()]

    def cards(self, tab: str, held: Sequence[str]) -> list[Json]:
        """The photos that `tab` still holds, with fresh guesses, and then new ones."""
        with self._current() as view:
            own = self._leases.pop(tab, (0, {}))[1]
            kept = {
                photo: own.get(photo, Pick(0, 0 if view.picked(row) == BY_MODEL else None))._replace(row=row)
                for photo in held
                if (row := view.rows.get(photo)) is not None and self._is_open(view, row)
            }
            taken = self._leased() | kept.keys()
            by_model, at_random = (
                [pick for pick in lane if view.ids[pick.row] not in taken and self._is_open(view, pick.row)]
                for lane in (view.by_model, view.at_random)
            )
            order = mixed(
                by_model, at_random, self._counts(view)["labelled"] + len(kept), len(view.dataset.classes)
            )
            kept |= {view.ids[pick.row]: pick for pick in islice(order, max(_CARDS - len(kept), 0))}
            self._leases[tab] = time.monotonic(), kept
        return [view.card(pick) for pick in kept.values()]

    def grid(self, label: str) -> Json:
        with self._current() as view:
            rows = islice((row for row in view.guessed(label) if self._is_open(view, row)), _GRID)
            photos = [{**view.photo(row), "probability": view.confidence[row]} for row in rows]
            return {"photos": photos, "examples": view.examples(label, 3)}

    def doubts(self) -> list[Json]:
        with self._current() as view:
            standing = self._learner.standing
            return [
                doubt
                for doubt in (standing.doubts if standing else ())
                if (cells := self._cells(view, view.rows.get(doubt["id"])))
                and cells.label
                and CHECKED not in cells.state
                and self._same(view, cells.label, doubt["given"]["label"])
            ]

    def progress(self) -> Json:
        with self._current() as view:
            standing, job = self._learner.standing, self._learner.job
            return {
                "estimate": standing and standing.point,
                "fair": standing.fair if standing else 0,
                "weakest": standing.weakest if standing else [],
                "history": self._sheet.journal.points,
                "classes": len(view.dataset.classes),
                "bare": int((view.evidence.shots == 0).sum()),
                "labels": str(job.table),
                "model": str(job.model),
                "replaces": job.model.exists(),
            }

    def add_class(self, name: str, group: str) -> Json:
        """It lasts from its first label on."""
        with self._current() as view:
            choices = self._choices(view)
            label = new_label(name, group, choices)
            trail = (*choices[group].trail, choices[group].title) if group else ()
            self._added[label] = Choice(label, label.rpartition("/")[2], trail, 1)
            return self._added[label]._asdict()

    def answer(self, photos: Sequence[str], label: str, seen: str) -> list[int]:
        """No label is a skip. `seen` is the label that the page showed: another tab's is not overwritten."""
        with self._current() as view:
            if label and label not in (NONE_OF_THESE, seen) and label not in self._choices(view):
                raise LabelwarpError(f"{label} is no longer among the classes. Choose again.")
            is_new = label in self._added or any(
                NEW_CLASS in (state or "")
                for known, state in zip(view.dataset.labels, view.dataset.states, strict=True)
                if known == label
            )
            state = ", ".join([NEW_CLASS] * is_new + [CHECKED] * bool(seen)) if label else SKIPPED
            answers = {}
            for row in map(view.rows.get, photos):
                if row is None or (now := self._cells(view, row)) is None:
                    raise LabelwarpError("That photo is no longer in the table.")
                if not (self._same(view, now.label, seen) or self._same(view, now.label, label)):
                    raise LabelwarpError(
                        f"{view.photo(row)['name']} was given {now.label or 'no label'} in another tab or "
                        "in the table, and keeps it."
                    )
                answers[view.keys[row]] = Cells(label, now.picked if now.label else view.picked(row), state)
            return self._sheet.answer(answers)

    def undo(self, numbers: Sequence[int]) -> int:
        with self._current():
            return len(self._sheet.undo(numbers))

    def reopen_skipped(self) -> None:
        with self._current():
            table = self._sheet.table
            skipped = (photo for photo in table.photos if table.cells(photo)[::2] == ("", SKIPPED))
            self._sheet.answer(dict.fromkeys(skipped, Cells()))

    @contextmanager
    def _current(self) -> Iterator[View]:
        if (view := self._learner.view) is None:
            raise LabelwarpError("The photos are still being embedded.")
        with self._lock:
            self._sheet.sync()
            yield view

    def _choices(self, view: View) -> dict[str, Choice]:
        return view.choices | {label: new for label, new in self._added.items() if label not in view.choices}

    def _cells(self, view: View, row: int | None) -> Cells | None:
        table = self._sheet.table
        return table.cells(view.keys[row]) if row is not None and view.keys[row] in table else None

    def _is_open(self, view: View, row: int) -> bool:
        cells = self._cells(view, row)
        return cells is not None and _kind(cells) == "left" and view.dataset.parts[row] != "test"

    def _counts(self, view: View) -> Counter[str]:
        if self._counted[0] != self._sheet.version:
            rows = (row for row, part in enumerate(view.dataset.parts) if part != "test")
            kinds = (_kind(cells) for row in rows if (cells := self._cells(view, row)))
            self._counted = self._sheet.version, Counter(kinds)
        return self._counted[1]

    def _leased(self) -> set[str]:
        now = time.monotonic()
        return {photo for since, photos in self._leases.values() if now - since < _LEASE for photo in photos}

    @staticmethod
    def _same(view: View, label: str, other: str) -> bool:
        """The table may spell one class in several ways."""
        members = view.dataset.classes.members
        return label == other or bool(label and other and members(label) and members(label) == members(other))


def _kind(cells: Cells) -> str:
    if cells.label:
        return "outside" if cells.label == NONE_OF_THESE else "labelled"
    return "skipped" if cells.state == SKIPPED else "left"
