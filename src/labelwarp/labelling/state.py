"""Serves the page's requests, from the table as it is now and the latest model."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice

from labelwarp.advice.picks import Pick, mixed
from labelwarp.errors import LabelwarpError, listed
from labelwarp.labelling.choices import ClassChoice, new_label
from labelwarp.labelling.learner import Learner
from labelwarp.labelling.store import LiveStore
from labelwarp.labelling.view import Json, View
from labelwarp.readers.answers.journal import Cells
from labelwarp.readers.marks import BY_MODEL, CHECKED, NEW_CLASS, NONE_OF_THESE, SKIPPED
from labelwarp.readers.notes import LeftOut
from labelwarp.readers.roles import UNLABELLED, Roles

_CARDS = 5  # the photo on show, and those that the browser loads ahead
_GRID = 24
_LEASE = 120.0  # seconds for which one tab's photos are not given to another
_USES = {
    "split": "The column {!r} of {} says which photos are kept for testing.",
    "group": "The column {!r} of {} groups the photos, and the estimate holds each group out as one. "
    "If it holds notes, give it another heading.",
}


class NotReadyError(Exception):
    """The request is sound, and the page sends it again later."""


class LabellingState:
    def __init__(self, store: LiveStore, learner: Learner) -> None:
        self._store, self._learner = store, learner
        self._is_no_label = cache(lambda label: Roles(store.options.treat).of(label) == UNLABELLED)
        self._leases: dict[str, tuple[float, dict[str, Pick]]] = {}
        self._added: dict[str, ClassChoice] = {}
        self._tallied: tuple[object, Counter[str], int] = None, Counter(), 0
        self._exported = 0

    def state(self) -> Json:
        learner, store = self._learner, self._store
        troubles = [*learner.troubles.values()]
        if store.trouble:
            troubles.append(f"{store.trouble} Your answers are safe, and go into it as soon as they can.")
        found = {"job": learner.job.id, "embedding": learner.embedding, "troubles": troubles}
        if learner.view is None:
            return {**found, "ready": False, "notices": []}
        with self._current() as view:
            counts, labels = self._tally(view)
            is_outdated = learner.export["state"] == "done" and self._exported != labels
            return {
                **found,
                "ready": True,
                "notices": self._notices(view),
                "counts": counts,
                "model": learner.version,
                "assessed": learner.assessed_version,
                "table": store.version,
                "choices": f"{view.choices_digest}-{len(self._added)}",
                "doubts": len(self.doubts()["doubts"]),
                "export": {"state": "outdated", "lines": []} if is_outdated else learner.export,
            }

    def choices(self) -> list[Json]:
        with self._current() as view:
            return [choice._asdict() for choice in self._choices(view).values()]

    def cards(self, tab: str, held: Sequence[str]) -> list[Json]:
        """The photos that `tab` still holds, with fresh guesses, and then new ones."""
        with self._current() as view:
            own, kept = self._leases.pop(tab, (0, {}))[1], {}
            for row in islice(self._rows(view, "left", map(view.row_of, held)), _CARDS + 1):
                unasked = Pick(row, 0 if view.picked(row) == BY_MODEL else None)
                kept[view.ids[row]] = own.get(view.ids[row], unasked)._replace(row=row)
            taken = self.leased() | kept.keys()
            free = (pick.row for pick in (*view.by_model, *view.at_random) if view.ids[pick.row] not in taken)
            is_open = set(self._rows(view, "left", free))
            by_model, at_random = (
                [pick for pick in lane if pick.row in is_open] for lane in (view.by_model, view.at_random)
            )
            labelled = self._tally(view)[0]["labelled"]
            order = mixed(by_model, at_random, labelled + len(kept), len(view.dataset.classes))
            kept |= {view.ids[pick.row]: pick for pick in islice(order, max(_CARDS - len(kept), 0))}
            self._leases[tab] = time.monotonic(), kept
        return [view.card(pick) for pick in kept.values()]

    def grid(self, label: str, strays: Sequence[str]) -> Json:
        """Photos that the model takes for a class. The `strays`, which were unticked before, come last."""
        with self._current() as view:
            last = set(map(view.row_of, strays))
            guessed, reserved = (
                list(self._rows(view, "left", view.guessed(label, reserved=flag))) for flag in (False, True)
            )
            photos = [
                {**view.photo(row), "probability": 0 if row in last else view.confidence[row]}
                for row in sorted(guessed, key=last.__contains__)[:_GRID]
            ]
            return {"photos": photos, "reserved": len(reserved), "examples": view.examples(label, 3)}

    def doubts(self) -> Json:
        """Mistyped labels, and then the doubted ones."""
        with self._current() as view:
            progress = self._learner.progress
            mistyped = [
                view.mistyped(row, self._store.table.get(view.keys[row], "label"))
                for row in self._rows(view, "mistyped", sorted(view.mistyped_rows))
            ]
            doubted = [
                doubt
                for doubt in (progress.doubts if progress else ())
                if (cells := self._cells(view, view.rows.get(doubt["id"])))
                and cells.label
                and CHECKED not in cells.state
                and self._same(view, cells.label, doubt["given"]["label"])
            ]
            return {"checking": self._is_checking, "doubts": mistyped + doubted}

    def progress(self) -> Json:
        with self._current() as view:
            progress, job = self._learner.progress, self._learner.job
            return {
                "checking": self._is_checking,
                "estimate": progress and progress.point,
                "fair": progress.fair if progress else 0,
                "weakest": progress.weakest if progress else [],
                "history": self._store.journal.points,
                "classes": len(view.dataset.classes),
                "bare": int((view.evidence.shots == 0).sum()),
                "model": str(job.model),
                "replaces": job.model.exists(),
            }

    def export(self) -> None:
        with self._current() as view:
            if self._learner.export["state"] != "running":
                self._exported = self._tally(view)[1]
                self._learner.start_export()

    def add_class(self, name: str, group: str) -> Json:
        """Offer a new class. It lasts from its first label on."""
        with self._current() as view:
            choices = self._choices(view)
            label = new_label(name, group, choices)
            trail = (*choices[group].trail, choices[group].title) if group else ()
            self._added[label] = ClassChoice(label, label.rpartition("/")[2], trail, 1)
            return self._added[label]._asdict()

    def answer(self, step: str, photos: Sequence[str], label: str, seen: str, is_new: bool = False) -> Json:
        """Label photos, or skip them if `label` is empty. A `step` that comes again counts once.

        `seen` is the label that the page showed, so that another tab's is not overwritten.
        """
        with self._current() as view:
            if step in self._store.journal.steps:
                return self._saved(step)
            if label and label not in (NONE_OF_THESE, *self._choices(view)) and not view.knows(label):
                if not is_new:
                    raise LabelwarpError(f"{label} is no longer among the classes. Choose again.")
                group, _, name = label.rpartition("/")
                self.add_class(name, group)  # the page added it before a restart
            marks = [NEW_CLASS] * (label in self._added or label in view.new_classes) + [CHECKED] * bool(seen)
            answers, refusals = {}, []
            for photo in photos:
                row = view.row_of(photo)
                if row is None or (now := self._cells(view, row)) is None or not view.is_in_place(row):
                    refusals.append("A photo was moved, changed or deleted just before its answer.")
                elif not (self._same(view, now.label, seen) or self._same(view, now.label, label)):
                    refusals.append(
                        f"{view.photo(row)['name']} was given {now.label or 'no label'} in another tab or "
                        "in the table, and keeps it."
                    )
                else:
                    key, picked = view.keys[row], now.picked if now.label else view.picked(row)
                    skip = Cells(self._store.table.get(key, "label"), picked, SKIPPED)
                    answers[key] = Cells(label, picked, ", ".join(marks)) if label else skip
            if not answers:
                raise LabelwarpError(listed(dict.fromkeys(refusals), 1))
            self._store.answer(step, answers)
            return self._saved(step) | {"refused": listed(dict.fromkeys(refusals), 1)}

    def revert(self, step: str, reverted: str) -> Json:
        """Undo the step `reverted`. To redo it, revert this step."""
        with self._current():
            if step not in self._store.journal.steps:
                self._store.revert(step, reverted)
            return self._saved(step)

    def reopen(self) -> list[str]:
        """Open the skipped photos again, and give their ids."""
        with self._current() as view:
            rows, table = list(self._rows(view, "skipped", view.rows.values())), self._store.table
            self._store.answer(
                "", {view.keys[row]: Cells(table.get(view.keys[row], "label")) for row in rows}
            )
            return [view.ids[row] for row in rows]

    def leased(self) -> set[str]:
        """The ids of the photos that some tab is about to show."""
        now = time.monotonic()
        return {photo for since, photos in self._leases.values() if now - since < _LEASE for photo in photos}

    @contextmanager
    def _current(self) -> Iterator[View]:
        if (view := self._learner.view) is None:
            raise NotReadyError("The photos are still being embedded.")
        with self._store.lock:
            self._store.sync()
            yield view

    @property
    def _is_checking(self) -> bool:
        return self._learner.assessed_version != self._store.version

    def _saved(self, step: str) -> Json:
        return {"saved": len(self._store.journal.steps[step])}

    def _notices(self, view: View) -> list[str]:
        table, name = self._store.table, self._store.path.name
        return [
            *self._store.notices.values(),
            *(note for note in view.dataset.notes if isinstance(note, LeftOut)),
            *(
                use.format(table.heading(role), name)
                for role, use in _USES.items()
                if role in table.columns.keys() - self._store.source_roles
            ),
        ]

    def _tally(self, view: View) -> tuple[Counter[str], int]:
        """How many photos there are of each kind, and a hash of their labels."""
        if self._tallied[0] != (moment := (self._store.version, view)):
            cells = [self._cells(view, row) for row in range(len(view.ids))]
            kinds = Counter(self._kind(view, *each) for each in enumerate(cells))
            labels = frozenset(
                (photo, each.label)
                for photo, each in zip(view.ids, cells, strict=True)
                if each and each.label
            )
            self._tallied = moment, kinds, hash(labels)
        return self._tallied[1:]

    def _kind(self, view: View, row: int, cells: Cells | None) -> str:
        if cells is None or view.dataset.parts[row] == "test":
            return "tested" if cells else "gone"
        if not cells.label:
            return "skipped" if cells.state == SKIPPED else "left"
        if cells.label == NONE_OF_THESE:
            return "outside"
        is_known = row not in view.mistyped_rows or view.knows(cells.label) or cells.label in self._added
        return "labelled" if is_known else "mistyped"

    def _rows(self, view: View, kind: str, among: Iterable[int | None]) -> Iterator[int]:
        return (
            row for row in among if row is not None and self._kind(view, row, self._cells(view, row)) == kind
        )

    def _choices(self, view: View) -> dict[str, ClassChoice]:
        return view.choices | {label: new for label, new in self._added.items() if label not in view.choices}

    def _cells(self, view: View, row: int | None) -> Cells | None:
        """Neither a word such as `unlabelled` is a label, nor the name of a folder that is no class."""
        if row is None or view.keys[row] not in self._store.table:
            return None
        cells = self._store.table.cells(view.keys[row])
        is_folder = row in view.mistyped_rows and cells.label == self._store.given(view.keys[row])
        return cells._replace(label="") if is_folder or self._is_no_label(cells.label) else cells

    @staticmethod
    def _same(view: View, label: str, other: str) -> bool:
        """The table may spell one class in several ways."""
        members = view.dataset.classes.members
        return label == other or bool(label and other and members(label) and members(label) == members(other))
