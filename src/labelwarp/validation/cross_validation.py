"""The one cross-validation: calibrated out-of-fold predictions of any estimator."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax

from labelwarp.heads.base import Estimator, Head
from labelwarp.heads.data import TrainingData
from labelwarp.heads.multi_label import MultiLabelHead
from labelwarp.taxonomy.label_relations import NOT_KNOWN
from labelwarp.threads import thread_map
from labelwarp.validation.folds import Folds
from labelwarp.validation.precision import average_precisions

_IMPOSSIBLE = -50.0  # as a logit
_MOST_DEVIATIONS = 6  # that calibration moves a weight

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""Logits (held out, classes) -> their cross-entropy, and its gradient."""


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """What an estimator's heads said of the labels that they had not seen, a row for each of `Folds.rows`."""

    tried: Estimator
    estimator: Estimator  # the same, with its weights calibrated
    log_probabilities: np.ndarray  # (held out, classes)
    in_distribution: np.ndarray
    loss: np.ndarray  # the cross-entropy, as if all classes were equally common
    truth: np.ndarray

    @cached_property
    def right(self) -> np.ndarray:
        return self.log_probabilities.argmax(axis=1) == self.truth


class OutOfFoldLabels(OutOfFold):
    """For several labels an image: `truth` has the tags (held out, classes), and `right` is a merit."""

    @cached_property
    def right(self) -> np.ndarray:
        return average_precisions(self.log_probabilities, self.truth)[1]


class CrossValidation:
    """Tries estimators on fixed folds. Those of one kind share what work they can."""

    def __init__(self, data: TrainingData, folds: Folds) -> None:
        data = data if data.rehearsal is None else replace(data, features=data.rehearsal, rehearsal=None)
        self.data, self.folds = data, folds
        self._seen = [folds.training_data(data, fold) for fold in range(len(folds.hidden))]
        self._memo: dict = {}

    def heads(self, estimator: Estimator) -> list[Head]:
        """Fit one head a fold."""
        return estimator.fit_folds(self.data, self._seen, self._memo)

    def predict(self, estimator: Estimator) -> OutOfFold:
        """Score each held-out label by the head of its fold, and fit the estimator's weights to them all."""
        folds, weights = self.folds, estimator.calibrated
        neutral: dict[str, Any] = {weight.field: float(weight.positive) for weight in weights}
        heads = self.heads(replace(estimator, **neutral))
        terms = np.zeros((len(weights), len(folds.rows), len(folds.shots)), np.float32)
        in_distribution = np.zeros(len(folds.rows), np.float32)

        def score(fold: int) -> None:
            held = folds.fold == fold
            features = self.data.features[folds.rows[held]]
            for term, values in zip(terms, heads[fold].terms(features), strict=True):
                term[held] = values
            in_distribution[held] = heads[fold].in_distribution(features)

        list(thread_map(score, range(len(heads))))
        if isinstance(heads[0], MultiLabelHead) and self.data.tags is not None:
            tags = self.data.tags[folds.rows]
            calibrated = calibrate(estimator, terms, _binary_loss(tags, folds))
            found = (
                heads[0]
                .relations.probabilities(expit(np.tensordot(_slopes(calibrated), terms, 1)))
                .clip(1e-30, 1 - 1e-7)
            )
            loss = -np.sum(np.log(np.where(tags == 1, found, 1 - found)), axis=1, where=tags != NOT_KNOWN)
            return OutOfFoldLabels(estimator, calibrated, np.log(found), in_distribution, loss, tags)
        shift = fold_shift(folds)
        calibrated = (
            calibrate(estimator, terms, _softmax_loss(shift, folds)) if folds.informative else estimator
        )
        logits = np.tensordot(_slopes(calibrated), terms, 1)
        loss = -log_softmax(logits + shift, axis=1)[np.arange(len(logits)), folds.truth]
        logs = log_softmax(logits + self.data.log_prior, axis=1)
        return OutOfFold(estimator, calibrated, logs, in_distribution, loss, folds.truth)


def fold_shift(folds: Folds) -> np.ndarray:
    """(held out, classes): the log of the odds that a class is the held-out one, from its labels left alone.

    Holding a label out makes its class rarer, which must not pass for a merit of rare classes.
    """
    if not folds.informative:
        return np.zeros((len(folds.rows), len(folds.shots)), np.float32)
    left = folds.shots_left
    bands = np.minimum(left, 2 + np.log2(left.clip(1)).astype(np.int64))  # 0, 1, 2, 3, 4-7, 8-15 and so on
    fold_weights = np.bincount(folds.fold, folds.weights, len(left))
    offered = np.bincount(bands.ravel(), fold_weights.repeat(bands.shape[1])) / bands.shape[1]
    true = np.bincount(bands[folds.fold, folds.truth], folds.weights, len(offered))
    odds = np.where(true > 0, np.log(true.clip(1e-12) / offered.clip(1e-12)), _IMPOSSIBLE)
    return odds.astype(np.float32)[bands][folds.fold]


def _softmax_loss(shift: np.ndarray, folds: Folds) -> Loss:
    """The targets are smoothed by Laplace's rule of succession: no mistake does not prove certainty."""
    count, possible = folds.independent(folds.weights), shift > _IMPOSSIBLE
    target = possible / possible.sum(axis=1, keepdims=True, dtype=np.float32) / np.float32(count + 2)
    target[np.arange(len(target)), folds.truth] += 1 - 1 / (count + 2)
    weights = (count * folds.weights).astype(np.float32)[:, None]

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(logits + shift, axis=1)
        return -np.sum(weights * target * logs, dtype=np.float64), weights * (np.exp(logs) - target)

    return loss


def _binary_loss(tags: np.ndarray, folds: Folds) -> Loss:
    weights = (folds.by_cell[:, None] * (tags != NOT_KNOWN)).astype(np.float32)

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_expit(np.where(tags == 1, logits, -logits))
        return -np.sum(weights * logs, dtype=np.float64), weights * (expit(logits) - tags)

    return loss


def calibrate(estimator: Estimator, terms: np.ndarray, loss: Loss) -> Estimator:
    """Fit the weights of `terms` (weights, held out, classes) by the `loss`, near their present values."""
    _, spreads, positive = map(np.array, zip(*estimator.calibrated, strict=True))

    def moved(steps: np.ndarray) -> Estimator:
        values: dict[str, Any] = {}
        for weight, step in zip(estimator.calibrated, (steps * spreads).tolist(), strict=True):
            value = getattr(estimator, weight.field)
            values[weight.field] = value * math.exp(step) if weight.positive else value + step
        return replace(estimator, **values)

    def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = _slopes(moved(steps))
        value, by_logit = loss(np.tensordot(slopes, terms, 1))
        by_slope = np.einsum("tnc,nc->tn", terms, by_logit).sum(axis=1, dtype=np.float64)
        gradient = by_slope * np.where(positive, slopes, slopes[0])
        gradient[0] = by_slope @ slopes  # the logit scale multiplies every term
        return steps @ steps / 2 + value, steps + gradient * spreads

    start, bounds = np.zeros(len(terms)), [(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)] * len(terms)
    return moved(minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-5).x)


def _slopes(estimator: Estimator) -> np.ndarray:
    """(weights,): what each term is multiplied by."""
    scale, *others = (getattr(estimator, weight.field) for weight in estimator.calibrated)
    return scale * np.array([1, *others], np.float32)
