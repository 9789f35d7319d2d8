"""The temperature that turns a classifier's scores into probabilities."""

import math

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp


def fit_temperature(
    scores: np.ndarray,
    truth: np.ndarray,
    bounds: tuple[float, float],
    *,
    images: int,
    weights: np.ndarray | None = None,
) -> float:
    """The divisor of `scores` (n, classes) under which `truth` (n,) is likeliest.

    By Laplace's rule of succession, so many distinct `images` without a mistake do not prove certainty.
    """
    scores = scores.astype(np.float64)
    right = scores[np.arange(len(truth)), truth]
    wrong = (scores.sum(axis=1) - right) / (scores.shape[1] - 1)
    target = right + (wrong - right) / (images + 2)

    def cross_entropy(log_temperature: float) -> float:
        temperature = math.exp(log_temperature)
        return float(
            np.average(logsumexp(scores / temperature, axis=1) - target / temperature, weights=weights)
        )

    return math.exp(minimize_scalar(cross_entropy, bounds=np.log(bounds), options={"xatol": 1e-3}).x)
