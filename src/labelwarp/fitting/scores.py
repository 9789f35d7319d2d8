"""How a classifier did on labelled images."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelwarp.fitting.decision import Rule


class Estimate(NamedTuple):
    """A range for balanced accuracy on new photos, in per cent."""

    low: float
    high: float


@dataclass(frozen=True)
class Answers:
    """Shares of all images in per cent, after backing off. Unknown is neither."""

    wrong: float
    specific: float


@dataclass(frozen=True)
class Evaluation:
    """Accuracies are in per cent, of the likeliest class."""

    accuracy: float
    balanced_accuracy: float
    per_class: dict[str, float]
    """Of the classes that have an image."""
    answers: Answers
    images: int
    notes: tuple[str, ...] = ()


def score_answers(
    rule: Rule, decisions: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None
) -> Answers:
    shares = (
        np.average(given, weights=weights)
        for given in (rule.is_false(decisions, truth), decisions < len(rule.classes))
    )
    return Answers(*(round(100 * float(share), 2) for share in shares))


def evaluate(rule: Rule, likeliest: np.ndarray, decisions: np.ndarray, truth: np.ndarray) -> Evaluation:
    """The three arrays are (n,), and index the rule's answers."""
    sizes, right = np.bincount(truth), np.bincount(truth, likeliest == truth)
    per_class = {
        rule.classes[label]: 100 * float(right[label] / sizes[label]) for label in np.flatnonzero(sizes)
    }
    return Evaluation(
        accuracy=round(100 * float(right.sum()) / len(truth), 2),
        balanced_accuracy=round(sum(per_class.values()) / len(per_class), 2),
        per_class={name: round(value, 2) for name, value in per_class.items()},
        answers=score_answers(rule, decisions, truth),
        images=len(truth),
    )
