"""The one cross-validation: calibrated out-of-fold predictions of any estimator."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from labelwarp.heads.base import Estimator, Head
from labelwarp.heads.data import TrainingData
from labelwarp.threads import thread_map
from labelwarp.validation.folds import Folds

_IMPOSSIBLE = -50.0  # as a logit
_MOST_DEVIATIONS = 6  # that calibration moves a weight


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
        shift = fold_shift(folds)
        calibrated = calibrate(estimator, terms, shift, folds) if folds.informative else estimator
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


def calibrate(estimator: Estimator, terms: np.ndarray, shift: np.ndarray, folds: Folds) -> Estimator:
    """Fit the weights of `terms` (weights, held out, classes) by cross-entropy, near their present values.

    The targets are smoothed by Laplace's rule of succession: labels without a mistake do not prove certainty.
    """
    count, used = folds.independent(folds.weights), folds.weights > 0
    row_weights, shift, terms = count * folds.weights[used], shift[used], terms[:, used]
    possible = shift > _IMPOSSIBLE
    target = possible / possible.sum(axis=1, keepdims=True, dtype=np.float32) / np.float32(count + 2)
    target[np.arange(len(target)), folds.truth[used]] += 1 - 1 / (count + 2)
    _, spreads, positive = map(np.array, zip(*estimator.calibrated, strict=True))

    def moved(steps: np.ndarray) -> Estimator:
        values: dict[str, Any] = {}
        for weight, step in zip(estimator.calibrated, (steps * spreads).tolist(), strict=True):
            value = getattr(estimator, weight.field)
            values[weight.field] = value * math.exp(step) if weight.positive else value + step
        return replace(estimator, **values)

    def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = _slopes(moved(steps))
        logs = log_softmax(np.tensordot(slopes, terms, 1) + shift, axis=1)
        by_slope = np.einsum("tnc,nc->tn", terms, np.exp(logs) - target) @ row_weights
        gradient = by_slope * np.where(positive, slopes, slopes[0])
        gradient[0] = by_slope @ slopes  # the logit scale multiplies every term
        loss = steps @ steps / 2 - row_weights @ (target * logs).sum(axis=1)
        return loss, steps + gradient * spreads

    start, bounds = np.zeros(len(terms)), [(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)] * len(terms)
    return moved(minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-5).x)


def _slopes(estimator: Estimator) -> np.ndarray:
    """(weights,): what each term is multiplied by."""
    scale, *others = (getattr(estimator, weight.field) for weight in estimator.calibrated)
    return scale * np.array([1, *others], np.float32)
