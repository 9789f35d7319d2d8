"""How good the model is so far, and which labels it doubts. This takes longer than picking photos."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from labelwarp.heads.data import UNLABELLED
from labelwarp.labelling.view import Json, View
from labelwarp.readers.answers.journal import Point
from labelwarp.steps.details import with_details
from labelwarp.steps.embedding import Details
from labelwarp.validation.cross_validation import CrossValidation
from labelwarp.validation.folds import make_folds
from labelwarp.validation.ranges import estimate_accuracy, estimate_precision
from labelwarp.validation.selection import default_estimator

_WEAKEST, _MOST_DOUBTS = 10, 200
_CONFIDENCE_IN_LABELS = 2  # the model's own confidence counts as this many tested labels


class Progress(NamedTuple):
    point: Point | None
    fair: int
    """How many labels can test the model."""
    weakest: list[Json]
    doubts: list[Json]
    details: Details | None = None


def progress_of(view: View) -> Progress:
    detailed = with_details(view.adviser.embedded, view.adviser.seed)
    evidence, point = detailed.data, None
    if view.adviser.head is None:
        return Progress(None, int(evidence.fair.sum()), [], [])
    tested, right = np.zeros((2, len(evidence.classes)))
    if (folds := make_folds(evidence, view.adviser.seed)) is not None and folds.informative:
        trial, drift = CrossValidation(evidence, folds).predict(default_estimator(evidence)), detailed.drift
        if evidence.tags is None:
            np.add.at(tested, folds.truth, 1)
            np.add.at(right, folds.truth, trial.right)
            estimate = estimate_accuracy(trial.right, folds, drift, evidence.variety)
        else:
            tested, right = np.sum(
                [trial.truth == 1, (trial.truth == 1) & (np.exp(trial.log_probabilities) > 0.5)], axis=1
            )
            estimate = estimate_precision(trial.right, folds, np.mean(tested == 0), drift)
        if estimate:
            point = Point(int(np.sum(evidence.labels >= 0)), estimate.low, estimate.high)
    doubts = view.misspelt()
    slips = {each["given"]["label"] for each in doubts}
    found = replace(view.adviser, embedded=detailed).doubts()
    others = (each for each in found if slips.isdisjoint((each.label.label, each.guess.label)))
    for each in islice(others, _MOST_DOUBTS):
        doubts.append(view.review(each.row, each.label, each.guess, each.why))
    return Progress(point, int(evidence.fair.sum()), _weakest(view, tested, right), doubts, detailed.details)


def _weakest(view: View, tested: np.ndarray, right: np.ndarray) -> list[Json]:
    """Few classes have a fair label, so the model's confidence on the photos that it takes for one helps."""
    evidence, shots = view.evidence, view.evidence.examples
    pool = (evidence.labels == UNLABELLED) & (evidence.tags is None)
    taken, sure = (
        np.bincount(view.likeliest[pool], each, len(shots)) for each in (None, view.confidence[pool])
    )
    confidence = np.where(taken > 0, sure / taken.clip(1), shots > 0)
    strength = (right + _CONFIDENCE_IN_LABELS * confidence) / (tested + _CONFIDENCE_IN_LABELS)
    return [
        {
            "label": (label := evidence.classes.names[number]),
            "title": view.title(label),
            "labels": int(shots[number]),
            "tested": int(tested[number]),
            "right": int(right[number]),
            "confidence": float(confidence[number]) if taken[number] else None,
        }
        for number in np.argsort(strength, kind="stable")[:_WEAKEST]
    ]
