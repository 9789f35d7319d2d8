"""The few weights of the score, fitted to held-out labels and drawn towards their defaults."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from labelwarp.fitting.folds import Folds
from labelwarp.fitting.training import Settings

# Standard deviations of the prior: of the log of the temperature, and of the log of the texts' part.
_SPREADS = np.array([1.0, 0.4])
_IMPOSSIBLE = -50.0


class Terms(NamedTuple):
    """The parts of the held-out labels' logits, each (held out, classes)."""

    cosines: np.ndarray
    texts: np.ndarray

    def logits(self, settings: Settings) -> np.ndarray:
        return np.float32(settings.sharpness) * (self.cosines + np.float32(settings.text_weight) * self.texts)


def emptied_shift(folds: Folds) -> np.ndarray:
    """(held out, classes). A fold empties classes, which must get only the share of the really empty ones."""
    real, emptied = np.mean(folds.shots == 0), folds.shots_left[folds.fold] == 0
    here = emptied.mean(axis=1, keepdims=True).clip(1e-6, 1 - 1e-6)
    shift = np.log(real / (1 - real) * (1 - here) / here) if real else _IMPOSSIBLE
    return (emptied * shift * folds.informative).astype(np.float32)


def calibrate(terms: Terms, folds: Folds, settings: Settings) -> Settings:
    """By Laplace's rule of succession, labels without a mistake do not prove certainty."""
    if not folds.informative:
        return settings
    count, used = folds.independent(folds.weights), folds.weights > 0
    weights, shift = count * folds.weights[used], emptied_shift(folds)[used]
    terms = Terms(*(term[used] for term in terms))
    possible = shift > _IMPOSSIBLE
    target = possible / possible.sum(axis=1, keepdims=True, dtype=np.float32) / np.float32(count + 2)
    target[np.arange(len(target)), folds.truth[used]] += 1 - 1 / (count + 2)

    def moved(steps: np.ndarray) -> Settings:
        sharper, more_text = np.exp(steps * _SPREADS).tolist()
        return replace(
            settings, sharpness=settings.sharpness * sharper, text_weight=settings.text_weight * more_text
        )

    def cost(steps: np.ndarray) -> tuple[float, np.ndarray]:
        tried = moved(steps)
        logs = log_softmax(terms.logits(tried) + shift, axis=1)
        excess = np.exp(logs) - target
        looks, text = (weights @ (excess * term).sum(axis=1) for term in terms)
        slopes = tried.sharpness * np.array([looks + tried.text_weight * text, tried.text_weight * text])
        return steps @ steps / 2 - weights @ (target * logs).sum(axis=1), steps + slopes * _SPREADS

    return moved(minimize(cost, np.zeros(2), jac=True, method="L-BFGS-B", bounds=[(-6, 6)] * 2, tol=1e-5).x)
