"""Serves the page's requests, from the table as it is now and the latest model.

The parameters of the methods that `app` routes to are the fields of the requests' JSON.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path

from labelwarp.advice.picks import Pick, mixed
from labelwarp.cells import csv_bytes
from labelwarp.errors import LabelwarpError, listed
from labelwarp.labelling.catalogue import Catalogue, Filter, Tally
from labelwarp.labelling.choices import ClassChoice, new_choice
from labelwarp.labelling.learner import Learner
from labelwarp.labelling.store import LiveStore
from labelwarp.labelling.view import Json, View
from labelwarp.readers import label_sets
from labelwarp.readers.answers.journal import Cells
from labelwarp.readers.marks import BY_MODEL, CHECKED, NEW_CLASS, NONE_OF_THESE, SKIPPED
from labelwarp.readers.notes import LeftOut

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
        self._leases: dict[str, tuple[float, dict[str, Pick]]] = {}
        self._added: dict[str, ClassChoice] = {}
        self._tallied: Tally | None = None
        self._catalogued: Catalogue | None = None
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
            return {
                **found,
                "ready": True,
                "notices": self._notices(view),
                "counts": self._tally(view).counts,
                "classes": len(view.dataset.classes),
                "multiLabel": learner.job.reading.multi_label,
                "hasMaps": bool(learner.progress and learner.progress.details),
                "model": learner.version,
                "assessed": learner.assessed_version,
                "table": store.version,
                "choices": f"{view.choices_digest}-{len(self._added)}",
                "doubts": len(self.doubts()["doubts"]),
                "export": {"state": "outdated", "lines": []} if self._is_outdated(view) else learner.export,
            }

    def choices(self) -> list[Json]:
        with self._current() as view:
            return [choice._asdict() for choice in self._choices(view).values()]

    def cards(self, tab: str, held: Sequence[str]) -> list[Json]:
        """The photos that `tab` still holds, with fresh guesses, and then new ones."""
        with self._current() as view:
            tally = self._tally(view)
            own, kept = self._leases.pop(tab, (0, {}))[1], {}
            for row in islice(tally.rows("left", map(view.row_of, held)), _CARDS + 1):
                unasked = Pick(row, 0 if view.picked(row) == BY_MODEL else None)
                kept[view.ids[row]] = own.get(view.ids[row], unasked)._replace(row=row)
            taken = self.leased() | kept.keys()
            free = (pick.row for pick in (*view.by_model, *view.at_random) if view.ids[pick.row] not in taken)
            is_open = set(tally.rows("left", free))
            by_model, at_random = (
                [pick for pick in lane if pick.row in is_open] for lane in (view.by_model, view.at_random)
            )
            labelled = tally.counts["labelled"]
            order = mixed(by_model, at_random, labelled + len(kept), len(view.dataset.classes))
            kept |= {view.ids[pick.row]: pick for pick in islice(order, max(_CARDS - len(kept), 0))}
            self._leases[tab] = time.monotonic(), kept
        return [view.card(pick) for pick in kept.values()]

    def grid(self, label: str, strays: Sequence[str]) -> Json:
        """Photos that the model takes for a class. The `strays`, which were unticked before, come last."""
        with self._current() as view:
            tally, last = self._tally(view), set(map(view.row_of, strays))
            guessed, reserved = (
                list(tally.rows("left", view.guessed(label, reserved=flag))) for flag in (False, True)
            )
            photos = [
                {**view.photo(row), "probability": 0 if row in last else view.confidence[row]}
                for row in sorted(guessed, key=last.__contains__)[:_GRID]
            ]
            return {"photos": photos, "reserved": len(reserved), "examples": view.examples(label, 3)}

    def doubts(self) -> Json:
        """Mistyped labels, and then the doubted ones."""
        with self._current() as view:
            tally, progress = self._tally(view), self._learner.progress
            mistyped = [
                view.mistyped(row, self._store.table.get(view.keys[row], "label"))
                for row in tally.rows("mistyped", sorted(view.mistyped_rows))
            ]
            doubted = [
                doubt
                for doubt in (progress.doubts if progress else ())
                if doubt["id"] in view.rows
                and (cells := tally.cells[view.rows[doubt["id"]]])
                and cells.label
                and CHECKED not in cells.state
                and view.same(cells.label, doubt["given"]["label"])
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
                "bare": int((view.evidence.examples == 0).sum()),
                "measure": "balanced accuracy" if view.evidence.tags is None else "mean average precision",
                "model": str(job.model),
                "replaces": job.model.exists(),
            }

    def export(self) -> None:
        with self._current() as view:
            if self._learner.export["state"] != "running":
                self._exported = self._tally(view).digest
                self._learner.start_export()

    def written_model(self) -> Path:
        """The file that the page wrote from the labels as they are."""
        with self._current() as view:
            model = self._learner.job.model
            if self._learner.export["state"] != "done" or self._is_outdated(view) or not model.exists():
                raise LabelwarpError("The model is out of date or not written yet. Write it under Progress.")
            return model

    def listing(self, show: Filter, search: str, by_guess: bool, shelf: str | None = None) -> Json:
        with self._current() as view:
            return self._catalogue(view).listing(show, search, by_guess, shelf)

    def tiles(self, photos: Sequence[str]) -> list[Json | None]:
        """What there is to say of these photos now. None for one that is gone."""
        with self._current() as view:
            catalogue = self._catalogue(view)
            return [None if row is None else catalogue.tile(row) for row in map(view.row_of, photos)]

    def predictions(self) -> bytes:
        with self._current() as view:
            return csv_bytes(self._catalogue(view).predictions(self._store.table))

    def add_class(self, name: str, group: str, replaces: str = "") -> Json:
        """Offer a new class, which lasts from its first label on. One that `replaces` is only checked."""
        with self._current() as view:
            others = {label: each for label, each in self._choices(view).items() if label != replaces}
            choice = new_choice(name, group, others, nested_labels=view.nested_labels)
            if not replaces:
                self._added[choice.label] = choice
            return choice._asdict()

    def answer(
        self, step: str, photos: Sequence[str], label: str, seen: str | None = None, new: bool = False
    ) -> Json:
        """Label photos, or skip them if `label` is empty. A `step` that comes again counts once.

        `seen` is the label that the page showed, so that another tab's is not overwritten. It is None for
        photos that the user chose in Browse: any label gives way, and an empty one is no skip.
        """
        with self._current() as view:
            if step in self._store.journal.steps:
                return self._saved(step)
            names = label_sets.split(label)[0] if self._learner.job.reading.multi_label else [label]
            for each in names:
                if each and each not in (NONE_OF_THESE, *self._choices(view)) and not view.knows(each):
                    if not new:
                        raise LabelwarpError(f"{each} is no longer among the classes. Choose again.")
                    group, _, name = each.rpartition("/")
                    self.add_class(name, group)  # the page added it before a restart
            is_added = label in view.new_classes or any(each in self._added for each in names)
            marks = [NEW_CLASS] * is_added + [CHECKED] * bool(seen)
            tally, answers, refusals = self._tally(view), {}, []
            for row in map(view.row_of, photos):
                if row is None or (now := tally.cells[row]) is None or not view.is_in_place(row):
                    refusals.append("A photo was moved, changed or deleted just before its answer.")
                elif seen is None:  # what the user chose is no fair test
                    # Without a mark, one label of a set could pass for a copy of its folder's name.
                    state = ", ".join(marks + [CHECKED] * bool(now.label and view.evidence.tags is not None))
                    chosen = Cells(label, now.picked if now.label else BY_MODEL, state)
                    answers[view.keys[row]] = (
                        now if view.same(now.label, label) else chosen if label else Cells()
                    )
                elif not (view.same(now.label, seen) or view.same(now.label, label)):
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

    def replace_class(self, step: str, old: str, label: str) -> Json:
        """Give a class's photos another `label`: a new one renames or moves it, a known one merges the two.

        An empty one removes the class, and leaves its photos unlabelled.
        """
        with self._current() as view:
            if step in self._store.journal.steps or label == old:
                return self._saved(step)
            choices, table = self._choices(view), self._store.table
            if self._learner.job.reading.multi_label:
                raise LabelwarpError("With several labels an image, rename a label in the table.")
            if old not in choices or choices[old].classes > 1:
                raise LabelwarpError(f"{old} is no longer among the classes. Choose again.")
            if is_new := bool(label) and label not in choices:
                group, _, name = label.rpartition("/")
                self.add_class(name, group, old)
            marks = [NEW_CLASS] * (is_new or label in self._added or label in view.new_classes)
            is_old, answers = cache(lambda given: view.same(given, old)), {}
            for photo in table:  # also those that the view lacks, such as a damaged one
                if is_old((now := table.cells(photo)).label):
                    state = ", ".join(marks + [CHECKED] * (CHECKED in now.state))
                    answers[photo] = Cells(label, now.picked, state) if label else Cells()
            classes = {old: False} | ({label: True} if is_new else {})
            self._store.answer(step, answers, classes if self._learner.job.lists_classes else None)
            self._added.pop(old, None)
            return self._saved(step)

    def revert(self, step: str, reverted: str) -> Json:
        """Undo the step `reverted`. To redo it, revert this step."""
        with self._current():
            if step not in self._store.journal.steps:
                self._store.revert(step, reverted)
            return self._saved(step)

    def reopen(self) -> list[str]:
        """Open the skipped photos again, and give their ids."""
        with self._current() as view:
            rows, table = list(self._tally(view).rows("skipped", view.rows.values())), self._store.table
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
        return {"saved": len(self._store.journal.steps.get(step, ()))}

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

    def _is_outdated(self, view: View) -> bool:
        return self._learner.export["state"] == "done" and self._exported != self._tally(view).digest

    def _tally(self, view: View) -> Tally:
        if not self._tallied or (self._tallied.view, self._tallied.version) != (view, self._store.version):
            self._tallied = Tally(self._store, view)
        return self._tallied

    def _catalogue(self, view: View) -> Catalogue:
        if not self._catalogued or self._catalogued.tally is not self._tally(view):
            self._catalogued = Catalogue(self._tally(view))
        return self._catalogued

    def _choices(self, view: View) -> dict[str, ClassChoice]:
        return view.choices | {label: new for label, new in self._added.items() if label not in view.choices}
