"""The truth about a fit: its range, what helped, where it fails, and the threshold for backing off."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labelwarp.errors import LabelwarpError
from labelwarp.heads.base import Head, Warp
from labelwarp.heads.data import ABLATIONS, UNLABELLED
from labelwarp.heads.normality import NormalHead, fault_odds
from labelwarp.rows import chunks
from labelwarp.validation.catching import label_rule, plain_rule, require_caught, with_catches
from labelwarp.validation.cross_validation import OutOfFold
from labelwarp.validation.decision import DecisionRule, LabelRule, ood_threshold
from labelwarp.validation.evaluation import (
    Answers,
    Catch,
    Estimate,
    Evaluation,
    evaluate,
    evaluate_labels,
    score_answers,
    score_catches,
)
from labelwarp.validation.groups import Duplicates, find_duplicates
from labelwarp.validation.ranges import RangeSettings, estimate_accuracy, estimate_precision, labels_wanted
from labelwarp.validation.selection import WARPS, Difference, Fitted, points_gained
from labelwarp.validation.shares import traffic


@dataclass(frozen=True)
class GainSettings:
    """How a gain is stated."""

    deviations: float = 1.96  # 95% of a normal distribution
    widest_margin: float = 5.0  # points: a gain that is neither clear nor known this well cannot be told


class Gain(NamedTuple):
    """Points of accuracy, and half the width of their 95% interval."""

    points: float
    margin: float


class WarpScore(NamedTuple):
    """Balanced accuracy in per cent."""

    held_out: float | None
    test: float | None


class Outcomes(NamedTuple):
    """Labelled images that the model had not seen, and what it made of them. Each is (n,)."""

    rows: np.ndarray
    truth: np.ndarray
    likeliest: np.ndarray

    def confusions(self) -> dict[tuple[int, int], list[int]]:
        """The rows of each (true class, likeliest class) that differ, commonest first."""
        found = defaultdict(list)
        for row, truth, likeliest in zip(*(column.tolist() for column in self), strict=True):
            if truth != likeliest:
                found[truth, likeliest].append(row)
        return dict(sorted(found.items(), key=lambda item: -len(item[1])))


class LabelOutcomes(NamedTuple):
    """The same for several labels an image. The last two are (n, classes)."""

    rows: np.ndarray
    tags: np.ndarray
    chosen: np.ndarray
    scores: Evaluation


@dataclass(frozen=True, eq=False)
class Assessment:
    """Accuracies are in per cent, and None where the labels cannot tell or the thing was not tried."""

    rule: DecisionRule
    max_error: float | None
    estimate: Estimate | None
    labels_wanted: int
    gains: dict[str, Gain | None]  # of each knowledge given, of `warp` (whitening), and of `hinges` over that
    warps: dict[Warp, WarpScore]
    heads: dict[str, float | None]  # each kind's best balanced accuracy on held-out labels
    answers: Answers | None  # on held-out labels, on the mix of classes that `traffic` finds
    balanced_answers: Answers | None  # with all classes equally common, so that a rare one's mistakes show
    catches: dict[str, Catch]  # on held-out labels
    test: Evaluation | None
    outcomes: Outcomes | None  # of the test photos, or else of held-out labels
    duplicates: Duplicates
    label_outcomes: LabelOutcomes | None = None


def require_error_rate(max_error: float | None, labels: int) -> None:
    if max_error is None:
        return
    if not 0 < max_error < 100:
        raise LabelwarpError(
            f"The error rate is {max_error:g}; it must be a percentage above 0 and below 100."
        )
    if labels < (needed := math.ceil(100 / max_error) - 1):
        raise LabelwarpError(
            f"An error rate of {max_error:g}% cannot be checked with {labels:,} independent labels. Label "
            f"at least {needed:,} different photos, or allow more errors. "
            "The rate is in per cent: 5, not 0.05."
        )


def assess(
    fitted: Fitted,
    test_labels: np.ndarray | None = None,
    max_error: float | None = None,
    drift: float = RangeSettings.drift,
    catch: Mapping[str, float] | None = None,
) -> Assessment:
    """Set the decision rule, and say how good the fit is.

    `test_labels` (n,) is UNLABELLED outside the test images. They choose nothing.
    """
    data, folds, held_out = fitted.data, fitted.folds, fitted.out_of_fold
    labels = np.full(len(data.labels), UNLABELLED) if test_labels is None else test_labels
    rule, rows = decision_rule(fitted, max_error, catch), np.flatnonzero(labels != UNLABELLED)
    tests = folds and held_out and folds.informative and not fitted.is_of_normal_alone
    estimate = answers = balanced = outcomes = by_label = None
    catches: dict[str, Catch] = {}
    if folds and held_out and isinstance(rule, LabelRule):
        by_label = _label_outcomes(rule, folds.rows, np.exp(held_out.log_probabilities), held_out.truth)
        untested, catches = 1 - len(by_label.scores.per_class) / len(rule.classes), by_label.scores.catches
        estimate = estimate_precision(held_out.right, folds, untested, drift)
    elif folds and held_out:
        decisions = rule.decide(rule.masses(np.exp(held_out.log_probabilities)), held_out.in_distribution)
        catches = score_catches(rule, decisions, folds.truth, folds.by_cell)
        if tests:
            estimate = estimate_accuracy(held_out.right, folds, drift, data.variety)
            answers = score_answers(rule, decisions, folds.truth, folds.traffic_weights(traffic(fitted)))
            balanced = score_answers(rule, decisions, folds.truth, folds.weights)
            columns = folds.rows, folds.truth, held_out.log_probabilities.argmax(axis=1)
            outcomes = Outcomes(*(column[folds.left > 0] for column in columns))

    require_caught(fitted.classes, rule, catch or {}, catches)

    def tested(head: Head) -> tuple[Evaluation, Outcomes | None, LabelOutcomes | None]:
        features, inside = data.features[rows], labels[rows] >= 0
        if isinstance(rule, LabelRule) and data.tags is not None:
            found = _label_outcomes(rule, rows, head.probabilities(features), data.tags[rows])
            return found.scores, None, found
        likeliest, decisions = answer(head, rule, features)
        anomaly = fault_odds(head.logits(features), head.normal) if isinstance(head, NormalHead) else None
        known = Outcomes(rows[inside], labels[rows][inside], likeliest[inside]) if inside.any() else None
        return evaluate(rule, likeliest, decisions, labels[rows], anomaly), known, None

    test, outcomes, by_label = tested(fitted.head) if len(rows) else (None, outcomes, by_label)

    def held_out_score(tried: OutOfFold | None) -> float | None:
        return round(100 * float(folds.weights @ tried.right), 2) if tried and folds and tests else None

    def test_score(warp: Warp) -> float | None:
        return tested(fitted.with_warp(warp))[0].score if len(rows) and warp in fitted.warps else None

    best_last = sorted(fitted.candidates, key=lambda each: (each is held_out, held_out_score(each) or 0))
    return Assessment(
        rule=rule,
        max_error=max_error,
        estimate=estimate,
        labels_wanted=labels_wanted(folds, len(data.classes) if data.tags is None else 1),
        gains={} if fitted.is_of_normal_alone else _gains(fitted),
        warps={warp: WarpScore(held_out_score(fitted.by_warp.get(warp)), test_score(warp)) for warp in WARPS},
        heads={each.estimator.name: held_out_score(each) for each in best_last},
        answers=answers,
        balanced_answers=balanced,
        catches=catches,
        test=test,
        outcomes=outcomes,
        duplicates=find_duplicates(data, rows),
        label_outcomes=by_label,
    )


def _label_outcomes(
    rule: LabelRule, rows: np.ndarray, probabilities: np.ndarray, tags: np.ndarray
) -> LabelOutcomes:
    return LabelOutcomes(rows, tags, rule.decide(probabilities), evaluate_labels(rule, probabilities, tags))


def answer(head: Head, rule: DecisionRule, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Predict each image's likeliest class and its decision, (n,) each."""
    likeliest, decisions = np.empty((2, len(features)), np.int64)
    for rows in chunks(len(features), len(rule.answers)):
        probabilities = head.probabilities(features[rows])
        likeliest[rows] = probabilities.argmax(axis=1)
        decisions[rows] = rule.decide(rule.masses(probabilities), head.in_distribution(features[rows]))
    return likeliest, decisions


def decision_rule(
    fitted: Fitted, max_error: float | None = None, catch: Mapping[str, float] | None = None
) -> DecisionRule:
    """Set the thresholds on the out-of-fold predictions."""
    head, folds, held_out = fitted.head, fitted.folds, fitted.out_of_fold
    if fitted.data.tags is not None:
        return label_rule(fitted.classes, catch or {}, held_out, folds)
    rule = plain_rule(fitted.classes, head.normal if isinstance(head, NormalHead) else None)
    rule = replace(
        with_catches(rule, fitted.classes, catch or {}, held_out, folds), ood_threshold=head.unlike_below
    )
    if folds is None or held_out is None:
        require_error_rate(max_error, 0)
        return rule
    if head.unlike_below is None:
        rule = replace(rule, ood_threshold=ood_threshold(held_out.in_distribution))
    if max_error is None:
        return rule
    weights, cells = folds.traffic_weights(traffic(fitted)), int(folds.cells_per_class.sum())
    require_error_rate(max_error, cells)
    # Uneven weights leave fewer independent labels, but never so few that no threshold could pass.
    count = max(folds.independent(weights), min(cells, 100 / max_error))
    return rule.for_error(max_error / 100, np.exp(held_out.log_probabilities), folds.truth, count * weights)


def _gains(fitted: Fitted) -> dict[str, Gain | None]:
    tried, folds, measured = fitted.by_warp, fitted.folds, dict(fitted.gains)
    for name, more, less in zip(("warp", "hinges"), WARPS[1:], WARPS, strict=False):
        if folds and more in tried and less in tried:
            measured[name] = points_gained(tried[more], tried[less], folds, folds.weights)
    given = [name for name, each in ABLATIONS.items() if name in fitted.dropped or each.is_given(fitted.data)]
    return {name: stated(measured[name]) if name in measured else None for name in (*given, "warp", "hinges")}


def stated(difference: Difference, settings: GainSettings = GainSettings()) -> Gain | None:
    """Round a gain, or give None if it is neither clear nor known well enough."""
    if (margin := settings.deviations * difference.error) > max(abs(difference.mean), settings.widest_margin):
        return None
    return Gain(round(difference.mean, 1) + 0.0, round(margin, 1))
