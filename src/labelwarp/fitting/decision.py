"""From probabilities to one answer: a class, an ancestor, or unknown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

DEFAULT_THRESHOLD = 0.7
_THRESHOLDS = 1 - np.geomspace(1, 1e-4, 120)
_FALSE_ALARMS = 0.01


@dataclass(frozen=True, eq=False)
class Rule:
    """The likeliest class if its probability reaches the threshold, or else the first group that does.

    Answers are numbered: the classes, then the groups from the narrowest, then unknown.
    """

    classes: tuple[str, ...]
    groups: Mapping[str, Sequence[int]]
    threshold: float = DEFAULT_THRESHOLD
    unlike_below: float | None = None
    """An image whose familiarity is lower is unlike any class, and so unknown."""

    @cached_property
    def answers(self) -> tuple[str | None, ...]:
        return (*self.classes, *self.groups, None)

    @cached_property
    def ranks(self) -> np.ndarray:
        """(answers,): 0 for the classes, and then counting up, so that a narrower answer has a lower one."""
        return (np.arange(len(self.answers)) - len(self.classes) + 1).clip(0)

    def masses(self, probabilities: np.ndarray) -> np.ndarray:
        """(n, classes) -> (n, answers)."""
        sums = [probabilities[:, members].sum(axis=1) for members in self.groups.values()]
        return np.column_stack([probabilities, *sums, np.ones(len(probabilities), probabilities.dtype)])

    def decide(self, masses: np.ndarray, familiarity: np.ndarray | None = None) -> np.ndarray:
        """(n, answers) -> (n,)."""
        decisions = np.where(
            masses >= self.threshold, masses * (self.ranks == 0) - self.ranks, -np.inf
        ).argmax(axis=1)
        return (
            decisions
            if familiarity is None
            else np.where(self.is_unlike(familiarity), len(self.answers) - 1, decisions)
        )

    def is_unlike(self, familiarity: np.ndarray) -> np.ndarray:
        return familiarity < (-math.inf if self.unlike_below is None else self.unlike_below)

    def is_false(self, decisions: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """(n,) bool. Unknown is never false."""
        false = (decisions != truth) & (decisions < len(self.answers) - 1)
        for number, members in enumerate(self.groups.values(), len(self.classes)):
            rows = np.flatnonzero(decisions == number)
            false[rows] = ~np.isin(truth[rows], members)
        return false

    def for_error(
        self, most: float, probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray
    ) -> Self:
        """The least threshold from which on at most this share of the answers is false (Goren et al. 2024).

        `weights` (n,) sum to the number of independent labels. The next image counts as one more mistake.
        """
        masses, rule = self.masses(probabilities), replace(self, threshold=1.0)
        for threshold in _THRESHOLDS[::-1].tolist():
            lower = replace(self, threshold=threshold)
            if (weights @ self.is_false(lower.decide(masses), truth) + 1) / (weights.sum() + 1) > most:
                break
            rule = lower
        return rule


def unlike_threshold(familiarity: np.ndarray) -> float:
    """Well below nearly all held-out images, since photos from another day are less familiar than those."""
    rare, usual = np.quantile(familiarity, [_FALSE_ALARMS, 0.5], method="lower")
    return float(rare - (usual - rare) * (0.25 + 10 / len(familiarity)))
