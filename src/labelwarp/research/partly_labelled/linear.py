"""The trained linear classifier, calibrated and made ready to ship."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from labelwarp.heads.prototype.head import PrototypeHead
from labelwarp.heads.prototype.metric import NoWarp
from labelwarp.model_file.graph import Model
from labelwarp.research.evaluation.nearest_mean import Labelled
from labelwarp.rows import class_means
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.groups import back_off_groups
from labelwarp.validation.decision import DecisionRule, ood_threshold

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
    head = PrototypeHead(
        centre=np.zeros_like(means[0]),
        metric=NoWarp(),
        means=means,
        counts=shots,
        flatness=0.0,
        logit_scale=0.0,
        linear=weight / temperature,
        bias=bias / temperature,
        log_prior=np.zeros_like(bias),
        added=np.zeros(len(classes), bool),
    )
    nodes, least = tuple(taxonomy.match(classes)), ood_threshold(head.in_distribution(validation.features))
    rule = DecisionRule(tuple(classes), back_off_groups(taxonomy, nodes), ood_threshold=least)
    return Model(head, rule, taxonomy, nodes)
