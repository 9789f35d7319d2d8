"""From probabilities to one answer (a class, an ancestor, or unknown)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from labelwarp.taxonomy.classes import ABNORMAL
from labelwarp.taxonomy.label_relations import LabelRelations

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
    catches: Mapping[str, float] = field(default_factory=dict)
    """Answers with a threshold of their own, from which on the decision lies within them. The first wins."""
    normal: str | None = None
    """The class of every image that nothing catches."""

    @cached_property
    def answers(self) -> tuple[str | None, ...]:
        return (*self.classes, *self.groups, None)

    @cached_property
    def ranks(self) -> np.ndarray:
        """(answers,): 0 for the classes, and then counting up, so that a narrower answer has a lower one."""
        return (np.arange(len(self.answers)) - len(self.classes) + 1).clip(0)

    def members(self, answer: str) -> Sequence[int]:
        return self.groups[answer] if answer in self.groups else [self.classes.index(answer)]

    def within(self, answer: str) -> np.ndarray:
        """(answers,) bool: itself, and the answers that imply it."""
        members = set(self.members(answer))
        groups = (members.issuperset(each) for each in self.groups.values())
        return np.array([*(number in members for number in range(len(self.classes))), *groups, False])

    @cached_property
    def overrides(self) -> list[tuple[int, float, np.ndarray]]:
        """Each catch's answer, its threshold and what is `within` it. Later ones override earlier ones."""
        catches = [*[(self.normal, 0.0)] * (self.normal is not None), *reversed([*self.catches.items()])]
        return [(self.answers.index(name), least, self.within(name)) for name, least in catches if name]

    def masses(self, probabilities: np.ndarray) -> np.ndarray:
        """Each answer's probability: (n, classes) -> (n, answers)."""
        sums = [probabilities[:, members].sum(axis=1) for members in self.groups.values()]
        return np.column_stack([probabilities, *sums, np.ones(len(probabilities), probabilities.dtype)])

    def decide(self, masses: np.ndarray, in_distribution: np.ndarray | None = None) -> np.ndarray:
        """Choose each image's answer: (n, answers) -> (n,)."""
        merits = np.where(masses >= self.threshold, masses * (self.ranks == 0) - self.ranks, -np.inf)
        decisions = usual = merits.argmax(axis=1)
        if in_distribution is not None:
            decisions = usual = np.where(self.is_unlike(in_distribution), len(self.answers) - 1, usual)
        for answer, least, within in self.overrides:
            decisions = np.where(
                masses[:, answer] >= least, np.where(within[usual], usual, answer), decisions
            )
        return decisions

    def is_unlike(self, in_distribution: np.ndarray) -> np.ndarray:
        return in_distribution < (-math.inf if self.ood_threshold is None else self.ood_threshold)

    def is_false(self, decisions: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """(n,) bool: which answers exclude the true class. Unknown is never false.

        A negative `truth` is no class. Such an image is abnormal.
        """
        false = (decisions != truth) & (decisions < len(self.answers) - 1)
        for number, members in enumerate(self.groups.values(), len(self.classes)):
            rows = np.flatnonzero(decisions == number)
            false[rows] = ~np.isin(truth[rows], members)
        if self.normal is not None:
            false[(truth < 0) & (decisions == self.answers.index(ABNORMAL))] = False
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


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelRule(DecisionRule):
    """For several labels an image: each that reaches its own threshold, within the relations."""

    thresholds: np.ndarray  # (classes,), float32
    relations: LabelRelations

    def decide(self, masses: np.ndarray, in_distribution: np.ndarray | None = None) -> np.ndarray:
        """(n, answers) -> (n, classes) bool."""
        return self.relations.decisions(masses[:, : len(self.classes)], self.thresholds)
