"""A trained linear classifier of features, made ready to ship."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from labelwarp.inference.scoring import Labelled, class_means, familiarity
from labelwarp.inference.tuning import FALSE_ALARMS
from labelwarp.taxonomy import Taxonomy

_LOG_TEMPERATURES = (-2.0, 3.0)


class LinearHead(NamedTuple):
    """probabilities = softmax(features · weightᵀ + bias)"""

    classes: tuple[str, ...]
    taxonomy: Taxonomy
    weight: np.ndarray  # (classes, d)
    bias: np.ndarray  # (classes,)
    means: np.ndarray  # (classes, d), for the familiarity
    unlike_below: float


def calibrated_head(
    classes: Sequence[str],
    taxonomy: Taxonomy,
    weight: np.ndarray,
    bias: np.ndarray,
    training: Labelled,
    validation: Labelled,
) -> LinearHead:
    """Divide the logits by the temperature under which the validation labels are likeliest."""
    features, labels = validation
    logits = (features @ weight.T + bias).astype(np.float64)
    # Platt's doubt: without it, a few validation images that are all right would ask for certainty.
    doubt = 1 / (len(labels) + 2)
    targets = np.full(logits.shape, doubt / (len(classes) - 1))
    targets[np.arange(len(labels)), labels] = 1 - doubt

    def surprise(log_temperature: float) -> float:
        return -(targets * log_softmax(logits / math.exp(log_temperature), axis=1)).sum(axis=1).mean()

    temperature = math.exp(minimize_scalar(surprise, bounds=_LOG_TEMPERATURES, method="bounded").x)
    means, _ = class_means(*training, len(classes))
    unlike_below = float(np.quantile(familiarity(features, means), FALSE_ALARMS, method="inverted_cdf"))
    return LinearHead(tuple(classes), taxonomy, weight / temperature, bias / temperature, means, unlike_below)
