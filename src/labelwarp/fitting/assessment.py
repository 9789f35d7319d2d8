"""The truth about a fit: its range, what helped, where it fails, and the threshold for backing off."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labelwarp.errors import LabelwarpError
from labelwarp.fitting.choice import WARPS, Fitted
from labelwarp.fitting.decision import Rule, unlike_threshold
from labelwarp.fitting.duplicates import Duplicates, find_duplicates
from labelwarp.fitting.estimate import estimate_accuracy, labels_wanted
from labelwarp.fitting.evidence import KNOWLEDGE, Evidence
from labelwarp.fitting.head import Head
from labelwarp.fitting.pool import class_shares
from labelwarp.fitting.scores import Answers, Estimate, Evaluation, evaluate, score_answers
from labelwarp.fitting.training import Warp
from labelwarp.fitting.trials import Difference, points_gained
from labelwarp.fitting.vectors import chunks
from labelwarp.taxonomy.groups import back_off_groups

_WIDEST_MARGIN = 5.0  # points: a gain that is neither clear nor known this well cannot be told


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


@dataclass(frozen=True, eq=False)
class Assessment:
    rule: Rule
    max_error: float | None
    estimate: Estimate | None
    labels_wanted: int
    gains: dict[str, Gain | None]
    """Of each kind of knowledge that was given; `warp` is whitening's, and `hinges` what they add to it."""
    warps: dict[Warp, WarpScore]
    answers: Answers | None
    """On held-out labels, weighted by the frequencies if there are any."""
    balanced_answers: Answers | None
    """The same with all classes equally common, so that a rare class's mistakes show."""
    test: Evaluation | None
    outcomes: Outcomes | None
    duplicates: Duplicates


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
            "at least "
            f"{needed:,} different photos, or allow more errors. The rate is in per cent: 5, not 0.05."
        )


def assess(
    fitted: Fitted, test_labels: np.ndarray | None = None, max_error: float | None = None
) -> Assessment:
    """`test_labels` (n,) has the class of each test image, and −1 elsewhere. They choose nothing."""
    evidence, folds, trial = fitted.evidence, fitted.folds, fitted.trial
    test_rows = np.empty(0, np.int64) if test_labels is None else np.flatnonzero(test_labels >= 0)
    rule = decision_rule(fitted, max_error)
    found = Assessment(
        rule=rule,
        max_error=max_error,
        estimate=None,
        labels_wanted=labels_wanted(folds, len(evidence.classes)),
        gains=_gains(fitted),
        warps=dict.fromkeys(WARPS, WarpScore(None, None)),
        answers=None,
        balanced_answers=None,
        test=None,
        outcomes=None,
        duplicates=find_duplicates(evidence, test_rows),
    )
    if folds is not None and trial is not None and folds.informative:
        decisions = rule.decide(rule.masses(np.exp(trial.log_probabilities)), trial.familiarity)
        scored = {
            warp: round(100 * float(folds.weights @ each.right), 2) for warp, each in fitted.trials.items()
        }
        held_out = folds.rows, folds.truth, trial.log_probabilities.argmax(axis=1)
        found = replace(
            found,
            estimate=estimate_accuracy(trial.right, folds, evidence.drift),
            warps={warp: WarpScore(scored.get(warp), None) for warp in WARPS},
            answers=score_answers(rule, decisions, folds.truth, _traffic(fitted)),
            balanced_answers=score_answers(rule, decisions, folds.truth, folds.weights),
            outcomes=Outcomes(*(column[folds.left > 0] for column in held_out)),
        )
    if test_labels is not None and len(test_rows):
        truth, features = test_labels[test_rows], evidence.shipped(evidence.features[test_rows])
        answered = {warp: answer(fitted.with_warp(warp), rule, features) for warp in WARPS}
        tests = {warp: evaluate(rule, *answered[warp], truth) for warp in WARPS}
        found = replace(
            found,
            warps={warp: found.warps[warp]._replace(test=tests[warp].balanced_accuracy) for warp in WARPS},
            test=tests[fitted.settings.warp],
            outcomes=found.outcomes or Outcomes(test_rows, truth, answered[fitted.settings.warp][0]),
        )
    return found


def answer(head: Head, rule: Rule, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each image's likeliest class and its decision, (n,) each."""
    likeliest, decisions = np.empty((2, len(features)), np.int64)
    for rows in chunks(len(features), len(rule.answers)):
        probabilities = head.probabilities(features[rows])
        likeliest[rows] = probabilities.argmax(axis=1)
        decisions[rows] = rule.decide(rule.masses(probabilities), head.familiarity(features[rows]))
    return likeliest, decisions


def decision_rule(fitted: Fitted, max_error: float | None = None) -> Rule:
    classes, folds, trial = fitted.classes, fitted.folds, fitted.trial
    rule = Rule(classes.names, back_off_groups(classes.taxonomy, classes.nodes))
    if folds is None or trial is None:
        require_error_rate(max_error, 0)
        return rule
    rule = replace(rule, unlike_below=unlike_threshold(trial.familiarity))
    if max_error is None:
        return rule
    weights, cells = _traffic(fitted), int(folds.cells_per_class.sum())
    require_error_rate(max_error, cells)
    # Uneven weights leave fewer independent labels, but never so few that no threshold could pass.
    count = max(folds.independent(weights), min(cells, 100 / max_error))
    return rule.for_error(max_error / 100, np.exp(trial.log_probabilities), folds.truth, count * weights)


def _traffic(fitted: Fitted) -> np.ndarray:
    folds, frequencies = fitted.folds, fitted.evidence.frequencies
    assert folds is not None
    return folds.weights if frequencies is None else folds.traffic_weights(class_shares(frequencies))


def _gains(fitted: Fitted) -> dict[str, Gain | None]:
    trials, measured = fitted.trials, dict(fitted.gains)
    if fitted.folds is not None and len(trials) == len(WARPS):
        measured["warp"] = points_gained(trials["symmetric"], trials["none"], fitted.folds)
        measured["hinges"] = points_gained(trials["hinged"], trials["symmetric"], fitted.folds)
    return {
        name: _told(measured.get(name))
        for name in (*_given(fitted.evidence, fitted.dropped), "warp", "hinges")
    }


def _given(evidence: Evidence, dropped: tuple[str, ...]) -> list[str]:
    return [name for name, knowledge in KNOWLEDGE.items() if name in dropped or knowledge.is_given(evidence)]


def _told(difference: Difference | None) -> Gain | None:
    if difference is None or (margin := 1.96 * difference.error) > max(abs(difference.mean), _WIDEST_MARGIN):
        return None
    return Gain(round(difference.mean, 1) + 0.0, round(margin, 1))
