"""A trained linear classifier of features, made ready to ship."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from labelwarp.research.prototypes.calibration import fit_temperature
from labelwarp.research.prototypes.scoring import Labelled, class_means, familiarity
from labelwarp.research.prototypes.tuning import FALSE_ALARMS
from labelwarp.taxonomy import Taxonomy

_TEMPERATURES = (0.1, 20.0)


class LinearHead(NamedTuple):
    """probabilities = softmax(features · weightᵀ + bias)"""

    classes: tuple[str, ...]
    taxonomy: Taxonomy
    weight: np.ndarray  # (classes, d)
    bias: np.ndarray  # (classes,)
    means: np.ndarray  # (classes, d), for the familiarity
    unlike_below: float

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(features @ self.weight.T + self.bias, axis=1)


def logit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    return fit_temperature(logits, labels, _TEMPERATURES, images=len(labels))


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
    temperature = logit_temperature(features @ weight.T + bias, labels)
    means, _ = class_means(*training, len(classes))
    unlike_below = float(np.quantile(familiarity(features, means), FALSE_ALARMS, method="inverted_cdf"))
    return LinearHead(tuple(classes), taxonomy, weight / temperature, bias / temperature, means, unlike_below)
