"""From probabilities to one answer (a class, an ancestor, or unknown), and how good the answers were."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

DEFAULT_THRESHOLD = 0.7
_THRESHOLDS = 1 - np.geomspace(1, 1e-4, 120)


@dataclass(frozen=True)
class OodSettings:
    """Where the in-distribution threshold lies, among the scores of held-out labels."""

    false_alarms: float = 0.01  # the quantile that it starts from
    margin: float = 0.25  # below that, in distances from there to the median: later photos score lower
    margin_labels: float = 10.0  # divided by the number of labels, this widens the margin


@dataclass(frozen=True)
class ErrorRateSettings:
    """How the threshold for an error rate allows for luck."""

    belief: float = 60.0  # how many answers the probabilities' own expectation is worth
    doubt: float = 20.0  # over the number of labels: how far the logarithm of the logit scale may be too high


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """The likeliest class if its probability reaches the threshold, or else the first group that does.

    Answers are numbered: the classes, then the groups from the narrowest, then unknown.
    """

    classes: tuple[str, ...]
    groups: Mapping[str, Sequence[int]]
    threshold: float = DEFAULT_THRESHOLD
    ood_threshold: float | None = None
    """An image whose in-distribution score is lower is unlike any class, and so unknown."""

    @cached_property
    def answers(self) -> tuple[str | None, ...]:
        return (*self.classes, *self.groups, None)

    @cached_property
    def ranks(self) -> np.ndarray:
        """(answers,): 0 for the classes, and then counting up, so that a narrower answer has a lower one."""
        return (np.arange(len(self.answers)) - len(self.classes) + 1).clip(0)

    def masses(self, probabilities: np.ndarray) -> np.ndarray:
        """Each answer's probability: (n, classes) -> (n, answers)."""
        sums = [probabilities[:, members].sum(axis=1) for members in self.groups.values()]
        return np.column_stack([probabilities, *sums, np.ones(len(probabilities), probabilities.dtype)])

    def decide(self, masses: np.ndarray, in_distribution: np.ndarray | None = None) -> np.ndarray:
        """Choose each image's answer: (n, answers) -> (n,)."""
        decisions = np.where(
            masses >= self.threshold, masses * (self.ranks == 0) - self.ranks, -np.inf
        ).argmax(axis=1)
        return (
            decisions
            if in_distribution is None
            else np.where(self.is_unlike(in_distribution), len(self.answers) - 1, decisions)
        )

    def is_unlike(self, in_distribution: np.ndarray) -> np.ndarray:
        return in_distribution < (-math.inf if self.ood_threshold is None else self.ood_threshold)

    def is_false(self, decisions: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """(n,) bool: which answers exclude the true class. Unknown is never false."""
        false = (decisions != truth) & (decisions < len(self.answers) - 1)
        for number, members in enumerate(self.groups.values(), len(self.classes)):
            rows = np.flatnonzero(decisions == number)
            false[rows] = ~np.isin(truth[rows], members)
        return false

    def for_error(
        self,
        most: float,
        probabilities: np.ndarray,
        truth: np.ndarray,
        weights: np.ndarray,
        settings: ErrorRateSettings = ErrorRateSettings(),
    ) -> Self:
        """Take the least threshold at which at most the share `most` of the answers is false.

        Unknown is no answer, and `weights` (n,) sum to the number of independent labels. A few lucky labels
        must not set the threshold, so their rate is blended with the one that softened probabilities expect.
        If no threshold will do, it is 1.
        """
        softened = probabilities ** math.exp(-settings.doubt / weights.sum())
        masses, doubted = self.masses(probabilities), self.masses(softened / softened.sum(axis=1)[:, None])
        for threshold in _THRESHOLDS.tolist():
            decisions = (rule := replace(self, threshold=threshold)).decide(masses)
            answered = weights @ (decisions < len(self.answers) - 1)
            made = weights @ rule.is_false(decisions, truth)
            expected = weights @ (1 - doubted[np.arange(len(masses)), decisions]) / max(answered, 1e-12)
            blended = (made + settings.belief * expected) / (answered + settings.belief)
            if answered and max(made / answered, blended) <= most:
                return rule
        return replace(self, threshold=1.0)


def ood_threshold(scores: np.ndarray, settings: OodSettings = OodSettings()) -> float:
    """Choose a threshold well below nearly all of the held-out images' in-distribution `scores` (n,)."""
    rare, usual = np.quantile(scores, [settings.false_alarms, 0.5], method="lower")
    return float(rare - (usual - rare) * (settings.margin + settings.margin_labels / len(scores)))


class Estimate(NamedTuple):
    """A range for balanced accuracy on new photos, in per cent."""

    low: float
    high: float


@dataclass(frozen=True)
class Answers:
    """Shares of all images in per cent, after backing off. Unknown is neither wrong nor specific."""

    wrong: float
    specific: float
    answered: float
    wrong_of_answered: float | None
    """A share of the answered images alone, and None if there are none."""


@dataclass(frozen=True)
class Evaluation:
    """How a classifier did on labelled images, in per cent.

    Attributes:
        accuracy: How often the likeliest class was right.
        balanced_accuracy: The mean of `per_class`.
        per_class: The accuracy on each class that has an image.
        answers: The shares of all decisions that were `wrong`, that named one class (`specific`), and that
            were not unknown (`answered`). `wrong_of_answered` is None if none was.
        images: How many were scored.
        notes: What was inferred or left out.
        confusion: For each true class, how many images had each class as their likeliest. Zeros are left out.
    """

    accuracy: float
    balanced_accuracy: float
    per_class: dict[str, float]
    answers: Answers
    images: int
    notes: tuple[str, ...] = ()
    confusion: dict[str, dict[str, int]] = field(default_factory=dict)


def score_answers(
    rule: DecisionRule, decisions: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None
) -> Answers:
    kinds = rule.is_false(decisions, truth), decisions < len(rule.classes), decisions < len(rule.answers) - 1
    wrong, specific, answered = (100 * float(np.average(kind, weights=weights)) for kind in kinds)
    of_answered = round(100 * wrong / answered, 2) if answered else None
    return Answers(round(wrong, 2), round(specific, 2), round(answered, 2), of_answered)


def evaluate(
    rule: DecisionRule, likeliest: np.ndarray, decisions: np.ndarray, truth: np.ndarray
) -> Evaluation:
    """Score predictions against the `truth`. The three arrays are (n,), and index the rule's answers."""
    sizes, right = np.bincount(truth), np.bincount(truth, likeliest == truth)
    per_class = {
        rule.classes[label]: 100 * float(right[label] / sizes[label]) for label in np.flatnonzero(sizes)
    }
    confusion: dict[str, dict[str, int]] = {name: {} for name in per_class}
    for (true, guessed), count in sorted(
        Counter(zip(truth.tolist(), likeliest.tolist(), strict=True)).items()
    ):
        confusion[rule.classes[true]][rule.classes[guessed]] = count
    return Evaluation(
        accuracy=round(100 * float(right.sum()) / len(truth), 2),
        balanced_accuracy=round(sum(per_class.values()) / len(per_class), 2),
        per_class={name: round(value, 2) for name, value in per_class.items()},
        answers=score_answers(rule, decisions, truth),
        images=len(truth),
        confusion=confusion,
    )
