"""Advice where an image may have several labels. A guess is then a whole set, written as `a;b`."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from labelwarp.advice.adviser import WORTH_A_LOOK, Adviser, Discovery, Doubt, Suggestion
from labelwarp.advice.picks import Pick
from labelwarp.heads.multi_label import MultiLabelEstimator, MultiLabelHead
from labelwarp.model_file import Guess
from labelwarp.readers import label_sets
from labelwarp.readers.marks import CHECKED
from labelwarp.steps.embedding import Embedded
from labelwarp.taxonomy.label_relations import NOT_KNOWN
from labelwarp.validation.cross_validation import CrossValidation
from labelwarp.validation.folds import make_folds

_GUESSES = 9  # one for each digit's key
_TICKED = np.float32(0.5)


def adviser_of(embedded: Embedded, seed: int) -> Adviser:
    return (Adviser if embedded.data.tags is None else LabelsAdviser)(embedded, seed)


class LabelsAdviser(Adviser):
    @cached_property
    def head(self) -> MultiLabelHead:
        return MultiLabelEstimator().fit(self.embedded.data)

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.head.probabilities(self.embedded.data.features)

    @cached_property
    def chosen(self) -> np.ndarray:
        """(n, labels) bool."""
        return self.head.relations.decisions(self.probabilities, np.full(len(self.head.rates), _TICKED))

    @cached_property
    def answer_names(self) -> tuple[str, ...]:
        return tuple(map(self._written, self._sets[0]))

    @cached_property
    def answers(self) -> tuple[np.ndarray, np.ndarray]:
        """A set is as sure as its least sure label."""
        return self._sets[1].ravel(), np.abs(self.probabilities - 0.5).min(axis=1).astype(float) + 0.5

    @cached_property
    def has_guess(self) -> np.ndarray:
        return np.full(len(self.chosen), len(self.known_classes) > 0)

    @cached_property
    def discoveries(self) -> list[Discovery]:
        return []

    def explained(self, pick: Pick) -> Suggestion:
        found = super().explained(pick)
        return found._replace(
            labels=tuple(each.label for each in found.guesses[: self.chosen[pick.row].sum()])
        )

    def guesses(self, row: int) -> tuple[Guess, ...]:
        """The likeliest labels, and at least all that are chosen."""
        probabilities, names = self.probabilities[row], self.embedded.data.classes.names
        best = np.lexsort((-probabilities, ~self.chosen[row]))[: max(_GUESSES, self.chosen[row].sum())]
        return tuple(Guess(names[each], float(probabilities[each])) for each in best)

    def doubts(self, count: int | None = None) -> list[Doubt]:
        """Judge each photo's least likely yes or no, by a model that was fitted without the photo."""
        data, dataset = replace(self.embedded.data, picked=None), self.embedded.dataset
        if (folds := make_folds(data, self.seed)) is None:
            return []
        held_out = CrossValidation(data, folds).predict(MultiLabelEstimator())
        tags, yes = held_out.truth, np.exp(held_out.log_probabilities)
        found: list[Doubt] = []
        of_label = np.select([tags == 1, tags == 0], [yes, 1 - yes], 1)
        for place in np.argsort(of_label.min(axis=1), kind="stable").tolist():
            row, share = int(folds.rows[place]), float(of_label[place, label := of_label[place].argmin()])
            if len(found) == count or (count is None and share * (1 + WORTH_A_LOOK) > 1):
                break
            if CHECKED in (dataset.states[row] or ""):
                continue
            present, relations = tags[place] == 1, self.head.relations
            if was_given := present[label]:
                present &= ~relations.below[label]
            else:
                present = present & ~relations.excludes[label] | relations.below[:, label]
            why = (
                f"It is labelled {'with' if was_given else 'without'} {dataset.classes.names[label]}, "
                f"to which a model that was not told its labels gives {yes[place, label]:.0%}."
            )
            guess = Guess(self._written(present, tags[place] == NOT_KNOWN), 1 - share)
            found.append(Doubt(dataset.images[row], row, Guess(dataset.labels[row] or "", share), guess, why))
        return found

    def _doubt_of(self, guesses: tuple[Guess, ...]) -> str:
        closest = min(guesses, key=lambda each: abs(each.probability - 0.5))
        return f" The model is unsure of {closest.label}." * (abs(closest.probability - 0.5) < 0.25)

    @cached_property
    def _sets(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.chosen, axis=0, return_inverse=True)

    def _written(self, present: np.ndarray, not_known: np.ndarray | None = None) -> str:
        names = np.array(self.embedded.data.classes.names, object)
        return label_sets.joined(names[present], () if not_known is None else names[not_known])
