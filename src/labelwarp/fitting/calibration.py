"""The few weights of the score, fitted to held-out labels and drawn towards their defaults."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from labelwarp.fitting.folds import Folds
from labelwarp.fitting.training import Settings

# Standard deviations of the prior: of the logs of the sharpness and the texts' weight, and of the bonus.
_SPREADS = np.array([1.0, 0.4, 0.1])
_IMPOSSIBLE = -50.0


class Terms(NamedTuple):
    """The parts of the held-out labels' logits, each (held out, classes)."""

    cosines: np.ndarray
    texts: np.ndarray
    rarities: np.ndarray

    def scores(self, settings: Settings) -> np.ndarray:
        return self.cosines + settings.text_weight * self.texts + settings.rare_bonus * self.rarities


def fold_shift(folds: Folds) -> np.ndarray:
    """(held out, classes): the log of the odds that a class is the held-out one, from its labels left alone.

    Holding a label out makes its class rarer, which must not pass for a merit of rare classes.
    """
    if not folds.informative:
        return np.zeros((len(folds.rows), len(folds.shots)), np.float32)
    left = folds.shots_left[folds.fold]
    bands = np.minimum(left, 2 + np.log2(left.clip(1)).astype(np.int64))  # 0, 1, 2, 3, 4-7, 8-15 and so on
    offered = np.bincount(bands.ravel(), np.repeat(folds.weights, bands.shape[1])) / bands.shape[1]
    true = np.bincount(bands[np.arange(len(bands)), folds.truth], folds.weights, len(offered))
    return np.where(true > 0, np.log(true.clip(1e-12) / offered.clip(1e-12)), _IMPOSSIBLE).astype(np.float32)[
        bands
    ]


def calibrate(terms: Terms, folds: Folds, settings: Settings) -> Settings:
    """By Laplace's rule of succession, labels without a mistake do not prove certainty."""
    if not folds.informative:
        return settings
    count, used = folds.independent(folds.weights), folds.weights > 0
    weights, shift = count * folds.weights[used], fold_shift(folds)[used]
    terms = Terms(*(term[used] for term in terms))
    possible = shift > _IMPOSSIBLE
    target = possible / possible.sum(axis=1, keepdims=True, dtype=np.float32) / np.float32(count + 2)
    target[np.arange(len(target)), folds.truth[used]] += 1 - 1 / (count + 2)

    def moved(steps: np.ndarray) -> Settings:
        sharper, more_text, bonus = (steps * _SPREADS).tolist()
        sharpness, text_weight = (
            settings.sharpness * math.exp(sharper),
            settings.text_weight * math.exp(more_text),
        )
        return replace(settings, sharpness=sharpness, text_weight=text_weight, rare_bonus=bonus)

    def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
        tried = moved(steps)
        logs = log_softmax(tried.sharpness * terms.scores(tried) + shift, axis=1)
        excess = np.exp(logs) - target
        looks, text, rarity = (weights @ (excess * term).sum(axis=1) for term in terms)
        slopes = [
            looks + tried.text_weight * text + tried.rare_bonus * rarity,
            tried.text_weight * text,
            rarity,
        ]
        loss = steps @ steps / 2 - weights @ (target * logs).sum(axis=1)
        return loss, steps + tried.sharpness * np.array(slopes) * _SPREADS

    return moved(minimize(cost, np.zeros(3), jac=True, method="L-BFGS-B", bounds=[(-6, 6)] * 3, tol=1e-5).x)
