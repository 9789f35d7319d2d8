"""Weighing the patches' distance against the classes' head, on held-out labels."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax, stdtrit

from labelwarp.heads.normality import NormalHead, fault_odds, with_anomaly
from labelwarp.validation.blending import joined
from labelwarp.validation.selection import Fitted


@dataclass(frozen=True)
class AnomalySettings:
    """The prior of the weights of the head's odds, of the distance, and of one."""

    expected: tuple[float, ...] = (0.35, 1.2, -1.0)
    spreads: tuple[float, ...] = (0.15, 0.3, 2.0)
    least_distance: float = 0.7  # since a fault of a kind that was never shown has only its distance
    alone: float = 2.0  # the distance's weight where no fault has a label
    false_alarms: float = 0.05  # among normal photos, unless `--catch` sets the decision


ANOMALIES = AnomalySettings()


def upper_bound(values: np.ndarray, count: float, rate: float) -> float:
    """Student's bound that the share `rate` of new values exceeds. They are worth `count` in all."""
    return float(values.mean() - stdtrit(count - 1, rate) * np.sqrt(1 + 1 / count) * values.std(ddof=1))


def with_distances(
    fitted: Fitted, distances: np.ndarray, normal: int, settings: AnomalySettings = ANOMALIES
) -> Fitted:
    """Add the photos' `distances` (n,) to the features, for the head and its held-out answers to use."""
    data, folds, held_out = fitted.data, fitted.folds, fitted.out_of_fold
    assert folds and held_out
    logs, is_fault, held = held_out.log_probabilities, folds.truth != normal, distances[folds.rows]
    if np.count_nonzero(data.shots) == 1:
        count = len(np.unique(folds.cell))
        weights = settings.alone * np.array([0, 1, -upper_bound(held, count, settings.false_alarms)])
    else:
        shares = folds.traffic_weights(data.frequencies)
        terms = np.c_[fault_odds(logs, normal), held, np.ones(len(held))]
        weights = _weights(terms, is_fault, folds.independent(shares) * shares, settings)
    weights, closed = weights.astype(np.float32), fitted.head
    head = NormalHead(
        log_prior=closed.log_prior, trust=closed.trust, classes_head=closed, normal=normal, weights=weights
    )
    held_out = replace(
        held_out, log_probabilities=log_softmax(with_anomaly(logs, held, normal, weights), axis=1)
    )
    data, given = (joined(each, distances[:, None]) for each in (data, fitted.given))
    changed = fitted.with_head(head, held_out)
    return replace(changed, data=data, given=given, candidates=(held_out,), warps=(fitted.warp,))


def _weights(
    terms: np.ndarray, is_fault: np.ndarray, counts: np.ndarray, settings: AnomalySettings
) -> np.ndarray:
    """Logistic regression on `terms` (n, 3), under the normal prior."""
    signed = terms * np.where(is_fault, 1, -1)[:, None]

    def cost(weights: np.ndarray) -> float:
        away = (weights - settings.expected) / settings.spreads
        return float(away @ away / 2 - counts @ log_expit(signed @ weights))

    return minimize(cost, settings.expected, bounds=[(0, 1), (settings.least_distance, None), (None, None)]).x
