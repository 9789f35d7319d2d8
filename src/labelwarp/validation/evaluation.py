"""How good a classifier's answers were."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from labelwarp.taxonomy.classes import ABNORMAL
from labelwarp.validation.decision import DecisionRule, LabelRule
from labelwarp.validation.precision import average_precisions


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
class Catch:
    """In per cent: of an answer's own images, and of all others. None where there are no such images."""

    caught: float | None
    false_alarms: float | None


@dataclass(frozen=True)
class LabelScore:
    """Of one of several labels: how many `images` have it, and were `found`; how many got it `wrongly`."""

    images: int
    found: int
    wrongly: int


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
        outside: How many of the images belong to no class. Any answer for one is wrong, but abnormal.
        outside_unknown: The share of those that got no wrong answer, or None.
        catches: For abnormal and each name of `catch`, the share that was `caught`, and the `false_alarms`
            among the other images.
        auc: How well `anomaly` ranks abnormal images above normal ones, from 50 for chance. Or None.
        mean_average_precision: For several labels an image, where `per_class` has each label's average
            precision, and the two accuracies are None. Otherwise None.
        labels: For each of those, how many `images` have it, how many were `found`, and how many others got
            it `wrongly`.
        violations: How many images got probabilities or labels that break a relation. Or None.
    """

    accuracy: float | None
    balanced_accuracy: float | None
    per_class: dict[str, float]
    answers: Answers
    images: int
    notes: tuple[str, ...] = ()
    confusion: dict[str, dict[str, int]] = field(default_factory=dict)
    outside: int = 0
    outside_unknown: float | None = None
    catches: dict[str, Catch] = field(default_factory=dict)
    auc: float | None = None
    mean_average_precision: float | None = None
    labels: dict[str, LabelScore] = field(default_factory=dict)
    violations: int | None = None

    @property
    def score(self) -> float | None:
        """The figure that a model's `estimate` is for."""
        return self.balanced_accuracy if self.violations is None else self.mean_average_precision


def score_answers(
    rule: DecisionRule, decisions: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None
) -> Answers:
    kinds = rule.is_false(decisions, truth), decisions < len(rule.classes), decisions < len(rule.answers) - 1
    wrong, specific, answered = (100 * float(np.average(kind, weights=weights)) for kind in kinds)
    of_answered = round(100 * wrong / answered, 2) if answered else None
    return Answers(round(wrong, 2), round(specific, 2), round(answered, 2), of_answered)


def score_catches(
    rule: DecisionRule, decisions: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, Catch]:
    found = {}
    for name in rule.catches:
        own, caught = _is_of(rule, name, truth), rule.within(name)[decisions]
        found[name] = Catch(*(_percent(caught, rows, weights) for rows in (own, ~own)))
    return found


def area_under_curve(scores: np.ndarray, positive: np.ndarray) -> float | None:
    """The per cent of pairs in which the positive one scores higher. A tie counts half."""
    if positive.all() or not positive.any():
        return None
    negatives = np.sort(scores[~positive])
    below = sum(np.searchsorted(negatives, scores[positive], side) for side in ("left", "right"))
    return round(50 * float(np.mean(below)) / len(negatives), 2)


def evaluate(
    rule: DecisionRule,
    likeliest: np.ndarray,
    decisions: np.ndarray,
    truth: np.ndarray,
    anomaly: np.ndarray | None = None,
) -> Evaluation:
    """Score predictions. The arrays are (n,), and index the rule's answers. A negative truth is no class."""
    inside = truth >= 0
    sizes, right = np.bincount(truth[inside]), np.bincount(truth[inside], (likeliest == truth)[inside])
    per_class = {
        rule.classes[label]: 100 * float(right[label] / sizes[label]) for label in np.flatnonzero(sizes)
    }
    confusion: dict[str, dict[str, int]] = {name: {} for name in per_class}
    pairs = Counter(zip(truth[inside].tolist(), likeliest[inside].tolist(), strict=True))
    for (true, guessed), count in sorted(pairs.items()):
        confusion[rule.classes[true]][rule.classes[guessed]] = count
    return Evaluation(
        accuracy=_percent(likeliest == truth, inside),
        balanced_accuracy=round(sum(per_class.values()) / len(per_class), 2) if per_class else None,
        per_class={name: round(value, 2) for name, value in per_class.items()},
        answers=score_answers(rule, decisions, truth),
        images=len(truth),
        confusion=confusion,
        outside=int(np.sum(~inside)),
        outside_unknown=_percent(~rule.is_false(decisions, truth), ~inside),
        catches=score_catches(rule, decisions, truth),
        auc=None if anomaly is None else area_under_curve(anomaly, _is_of(rule, ABNORMAL, truth)),
    )


def evaluate_labels(rule: LabelRule, probabilities: np.ndarray, tags: np.ndarray) -> Evaluation:
    """Score several labels an image. Both arrays are (n, classes), and what is not known is left out."""
    chosen, names = rule.decide(probabilities), rule.classes
    values, present, absent = 100 * average_precisions(probabilities, tags)[0], tags == 1, tags == 0
    per_class = {
        names[label]: round(float(values[label]), 2) for label in np.flatnonzero(np.isfinite(values))
    }
    wrong, answered = (round(100 * float(each.any(axis=1).mean()), 2) for each in (chosen & absent, chosen))
    counts = np.sum([present, present & chosen, absent & chosen], axis=1).T.tolist()
    catches = {name: names.index(name) for name in rule.catches}
    return Evaluation(
        accuracy=None,
        balanced_accuracy=None,
        per_class=per_class,
        answers=Answers(wrong, answered, answered, round(100 * wrong / answered, 2) if answered else None),
        images=len(tags),
        catches={
            name: Catch(*(_percent(chosen[:, at], rows[:, at]) for rows in (present, absent)))
            for name, at in catches.items()
        },
        mean_average_precision=round(float(np.nanmean(values)), 2) if per_class else None,
        labels={name: LabelScore(*row) for name, row in zip(names, counts, strict=True)},
        violations=int(rule.relations.violations(probabilities, chosen).sum()),
    )


def _is_of(rule: DecisionRule, answer: str, truth: np.ndarray) -> np.ndarray:
    return np.isin(truth, rule.members(answer)) | ((truth < 0) & (answer == ABNORMAL))


def _percent(flags: np.ndarray, rows: np.ndarray, weights: np.ndarray | None = None) -> float | None:
    if not rows.any():
        return None
    return round(100 * float(np.average(flags[rows], weights=None if weights is None else weights[rows])), 2)
