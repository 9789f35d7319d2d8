"""One fit's advice, worked out in advance so that the page only looks things up."""

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import Any

import numpy as np

from labelwarp.advice.adviser import Adviser
from labelwarp.advice.picks import Pick, is_reserved
from labelwarp.heads.data import UNLABELLED
from labelwarp.labelling.choices import choices_of
from labelwarp.readers import label_sets
from labelwarp.readers.answers.contents import content_of, short
from labelwarp.readers.marks import AT_RANDOM, BY_MODEL, MISTYPED, NEW_CLASS, TYPED
from labelwarp.rows import rows_by_class

Json = dict[str, Any]
_Rated = tuple[str, float | None]  # a label, and its probability if it has one

_PICKS = 100  # outlast the answers that come during a slow refit
_EXAMPLES = 3
_CLOSE = 0.74  # two letters of four swapped


class View:
    """The page knows a photo only by an id: its content's digest, and a hash of its key in the store."""

    def __init__(
        self, adviser: Adviser, key_of: Callable[[object], str], asked: Collection[str], nested_labels: bool
    ) -> None:
        self.adviser, self.nested_labels = adviser, nested_labels
        self.dataset, self.evidence = adviser.embedded.dataset, adviser.embedded.data
        self.keys = list(map(key_of, self.dataset.images))
        self._names = list(map(os.path.basename, self.keys))
        self.folded_names = [unicodedata.normalize("NFC", name).casefold() for name in self._names]
        self._digests = list(map(short, adviser.embedded.digests))
        paths = (hashlib.blake2b(os.fsencode(key), digest_size=6).hexdigest() for key in self.keys)
        self.ids = [f"{digest}-{path}" for digest, path in zip(self._digests, paths, strict=True)]
        self.rows = {photo: row for row, photo in enumerate(self.ids)}
        self._by_content = {digest: row for row, digest in enumerate(self._digests)}
        states = list(zip(self.dataset.labels, self.dataset.states, strict=True))
        self.new_classes = {label for label, state in states if NEW_CLASS in (state or "")}
        self.mistyped_rows = {row for row, (_, state) in enumerate(states) if state == MISTYPED}
        self.choices = choices_of(self.dataset.classes, nested_labels=nested_labels)
        if self.evidence.tags is not None:  # a group is a label like any other
            self.choices = {
                label: each._replace(classes=1)
                for label, each in self.choices.items()
                if label in self.dataset.classes.names
            }
        self.choices_digest = hashlib.blake2b(ascii(self.choices).encode(), digest_size=8).hexdigest()
        self.by_model, self.at_random = adviser.picks(
            _PICKS, [self.rows[each] for each in asked if each in self.rows]
        )
        self._cards: dict[Pick, Json] = {}
        self.likeliest, self.confidence = adviser.answers
        self.possibly_new, self.is_reserved = adviser.possibly_new > 0, is_reserved(adviser.lots)
        surest = np.argsort(-self.confidence, kind="stable")
        labels = self.evidence.labels
        is_typical = self.likeliest == labels
        ranked = surest[np.argsort(~is_typical[surest], kind="stable")]
        self._labelled = rows_by_class(labels, ranked[self.evidence.labelled[ranked]])
        if (tags := self.evidence.tags) is not None:
            simplest = np.argsort(np.sum(tags == 1, axis=1), kind="stable")
            simplest = simplest[self.evidence.labelled[simplest]]
            self._labelled = {label: simplest[present[simplest] == 1] for label, present in enumerate(tags.T)}
        is_guessed = (labels == UNLABELLED) & adviser.has_guess
        # A reserved photo must come up by its lot alone, or it would be no fair test.
        is_guessed &= tags is None
        self._guessed = {
            flag: rows_by_class(self.likeliest, surest[(is_guessed & (self.is_reserved == flag))[surest]])
            for flag in (False, True)
        }

    def row_of(self, photo: str) -> int | None:
        """The row of an id, or else of a photo with that content, which has been moved."""
        return self.rows.get(photo, self._by_content.get(photo.partition("-")[0]))

    def is_in_place(self, row: int) -> bool:
        """Whether the file still holds what was embedded."""
        content = content_of(self.keys[row])
        return content is not None and content.digest == self._digests[row]

    def knows(self, label: str) -> bool:
        return bool(self.dataset.classes.members(label))

    def class_of(self, label: str) -> str:
        """The name of a label's class, or a set in its one spelling. Any other label stays as it is."""
        if label and self.evidence.tags is not None:
            return label_sets.union([label])
        members = self.dataset.classes.members(label) if label else ()
        return self.dataset.classes.names[members[0]] if len(members) == 1 else label

    def same(self, label: str, other: str) -> bool:
        """The table may spell one class in several ways."""
        if self.evidence.tags is not None:
            return self.class_of(label) == self.class_of(other)
        members = self.dataset.classes.members
        return label == other or bool(label and other and members(label) and members(label) == members(other))

    def picked(self, row: int) -> str:
        return AT_RANDOM if self.is_reserved[row] else BY_MODEL

    def card(self, pick: Pick) -> Json:
        if pick not in self._cards:  # the page asks again after each answer
            found = self.adviser.explained(pick)
            guesses = [self._shown(*guess, pick.row, 1) for guess in found.guesses]
            advice = {"picked": found.picked, "why": found.why, "guesses": guesses, "ticked": found.labels}
            self._cards[pick] = self.photo(pick.row) | advice
        return self._cards[pick]

    def review(self, row: int, label: _Rated, guess: _Rated, why: str) -> Json:
        """A row for Review: the photo between its label and the class that it may be."""
        given, rival = (self._shown(*each, row, _EXAMPLES) for each in (label, guess))
        return {**self.photo(row), "given": given, "guess": rival, "why": why}

    def mistyped(self, row: int, label: str) -> Json:
        """A row for Review, beside the class with the closest name or else the model's guess."""
        close = get_close_matches(label, list(self.choices), n=1)
        guess = close[0] if close else self.dataset.classes.names[self.likeliest[row]]
        why = f"The table has the label {label}, and no class has that name."
        return self.review(row, (label, None), (guess, None), why) | {"mistyped": True}

    def misspelt(self) -> list[Json]:
        """Rows for Review: labels that were typed once, and are close to the name of a commoner class."""
        uses, found = Counter(self.dataset.labels if self.evidence.tags is None else ()), []
        commoner = [label for label, count in uses.items() if label and count > 1]
        for row, (label, state) in enumerate(zip(self.dataset.labels, self.dataset.states, strict=True)):
            if label and state == TYPED and uses[label] == 1:
                for meant in get_close_matches(label, commoner, 1, _CLOSE):
                    why = f"No other photo has the label {label}. It may be a slip for {meant}."
                    found.append(self.review(row, (label, None), (meant, None), why))
        return found

    def photo(self, row: int) -> Json:
        return {"id": self.ids[row], "name": self._names[row]}

    def guessed(self, label: str, *, reserved: bool = False) -> list[int]:
        """The unlabelled rows that the model takes for this class, the surest first."""
        members = self.dataset.classes.members(label)
        return [row for number in members for row in self._guessed[reserved].get(number, ())]

    def examples(self, label: str, count: int, but: int = -1) -> list[Json]:
        """Labelled photos, or else the model's surest guess."""
        members = self.dataset.classes.members(label)
        labelled = [row for number in members for row in self._labelled.get(number, ())[: count + 1]]
        if rows := [row for row in labelled if row != but][:count]:
            return [{"id": self.ids[row], "labelled": True} for row in rows]
        return [{"id": self.ids[row], "labelled": False} for row in self.guessed(label)[:2] if row != but][:1]

    def title(self, label: str) -> str:
        return self.choices[label].title if label in self.choices else label.replace(";", ", ")

    def _shown(self, label: str, probability: float | None, row: int, examples: int) -> Json:
        return {
            "label": label,
            "title": self.title(label),
            "trail": self.choices[label].trail if label in self.choices else (),
            "probability": probability,
            "examples": self.examples(label, examples, row),
        }
