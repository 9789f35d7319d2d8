"""One way of fitting, tried on held-out labels, and the paired comparison of two such trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from labelwarp.fitting.calibration import Terms, calibrate, fold_shift
from labelwarp.fitting.evidence import Evidence
from labelwarp.fitting.folds import Folds
from labelwarp.fitting.prior import class_prior
from labelwarp.fitting.training import Settings, Training, Warp, rarity, train
from labelwarp.threads import side_by_side

_CLEAR_DEVIATIONS, _CLEAR_POINTS = 2.0, 0.5


@dataclass(frozen=True, eq=False)
class Trial:
    tried: Settings
    settings: Settings  # with the weights of the score fitted
    log_probabilities: np.ndarray  # (held out, classes)
    familiarity: np.ndarray  # (held out,)
    loss: np.ndarray  # (held out,): the cross-entropy, as if all classes were equally common
    truth: np.ndarray

    @cached_property
    def right(self) -> np.ndarray:
        return self.log_probabilities.argmax(axis=1) == self.truth


class Difference(NamedTuple):
    mean: float
    error: float  # its standard error


def train_folds(evidence: Evidence, folds: Folds, warp: Warp) -> list[Training]:
    """The prior's two trusts come from all labels: so few numbers cannot remember one."""
    prior = class_prior(evidence)
    return list(side_by_side(lambda hidden: train(evidence.ignoring(hidden), prior, warp), folds.hidden))


def hold_out(evidence: Evidence, folds: Folds, trainings: Sequence[Training], settings: Settings) -> Trial:
    shape = len(folds.rows), len(evidence.classes)
    terms = Terms(*np.zeros((3, *shape), np.float32))
    familiarity = np.zeros(len(folds.rows), np.float32)

    def score(fold: int) -> np.ndarray:
        head, held = trainings[fold].head(replace(settings, sharpness=1, text_weight=1)), folds.fold == fold
        features = evidence.shipped(evidence.features[folds.rows[held]])
        terms.cosines[held], terms.texts[held] = head.cosines(features), features @ head.linear.T + head.bias
        terms.rarities[held] = rarity(head.counts)
        familiarity[held] = head.familiarity(features)
        return head.log_prior

    # PyTorch, which solves the hinged warp, has threads of its own.
    log_prior, *_ = (map if settings.warp == "hinged" else side_by_side)(score, range(len(trainings)))
    calibrated = calibrate(terms, folds, settings)
    logits = calibrated.sharpness * terms.scores(calibrated)
    loss = -log_softmax(logits + fold_shift(folds), axis=1)[np.arange(len(logits)), folds.truth]
    return Trial(
        settings, calibrated, log_softmax(logits + log_prior, axis=1), familiarity, loss, folds.truth
    )


def paired(differences: np.ndarray, folds: Folds, weights: np.ndarray) -> Difference:
    """The weighted mean of one difference a held-out label. Two trials that never differed still may."""
    mean = float(weights @ differences)
    spread = np.square(np.bincount(folds.cell, weights * (differences - mean))).sum()
    return Difference(mean, float(np.sqrt(spread + folds.independent(weights) ** -2)))


def points_gained(trial: Trial, other: Trial, folds: Folds, weights: np.ndarray | None = None) -> Difference:
    gained = paired(1.0 * trial.right - other.right, folds, folds.weights if weights is None else weights)
    return Difference(100 * gained.mean, 100 * gained.error)


def clearly_better(trial: Trial, other: Trial, folds: Folds) -> bool:
    """The loss has the power to tell two trials apart, and accuracy says whether that is worth having."""
    saved = paired(other.loss - trial.loss, folds, folds.weights)
    return (
        saved.mean > _CLEAR_DEVIATIONS * saved.error
        and points_gained(trial, other, folds).mean >= _CLEAR_POINTS
    )
