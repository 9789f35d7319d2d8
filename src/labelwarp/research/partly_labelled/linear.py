"""The trained linear classifier, calibrated and made ready to ship."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from labelwarp.fitting.decision import Rule, unlike_threshold
from labelwarp.fitting.head import Head
from labelwarp.fitting.metric import no_warp
from labelwarp.fitting.vectors import class_means
from labelwarp.model_file.graph import Model
from labelwarp.research.evaluation.nearest_mean import Labelled
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.groups import back_off_groups

_TEMPERATURES = (0.1, 20.0)


def logit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of `logits` (n, classes) under which `labels` (n,) are likeliest.

    By Laplace's rule of succession, n images without a mistake do not prove certainty.
    """
    logits = logits.astype(np.float64)
    right = logits[np.arange(len(labels)), labels]
    wrong = (logits.sum(axis=1) - right) / (logits.shape[1] - 1)
    target = right + (wrong - right) / (len(labels) + 2)

    def cross_entropy(log_temperature: float) -> float:
        temperature = math.exp(log_temperature)
        return float(np.mean(logsumexp(logits / temperature, axis=1) - target / temperature))

    return math.exp(minimize_scalar(cross_entropy, bounds=np.log(_TEMPERATURES), options={"xatol": 1e-3}).x)


def linear_model(
    classes: Sequence[str],
    taxonomy: Taxonomy,
    weight: np.ndarray,
    bias: np.ndarray,
    training: Labelled,
    validation: Labelled,
) -> Model:
    """A head whose cosine has no weight. Its means serve only the familiarity."""
    temperature = logit_temperature(validation.features @ weight.T + bias, validation.labels)
    means, shots = class_means(*training, len(classes))
    head = Head(
        centre=np.zeros_like(means[0]),
        metric=no_warp,
        means=means,
        counts=shots,
        flatness=0.0,
        sharpness=0.0,
        linear=weight / temperature,
        bias=bias / temperature,
        log_prior=np.zeros_like(bias),
        added=np.zeros(len(classes), bool),
    )
    nodes, unlike_below = (
        tuple(taxonomy.match(classes)),
        unlike_threshold(head.familiarity(validation.features)),
    )
    return Model(
        head,
        Rule(tuple(classes), back_off_groups(taxonomy, nodes), unlike_below=unlike_below),
        taxonomy,
        nodes,
    )
