"""+T with fitted edges (ours): how far class means move at each level is learned from the training classes.

A class's mean is the overall mean, plus a Gaussian step of its own, plus one for each node above it. In units
of the own step's variance, the classes' covariance is K = I + Σ_l θ_l C_l, where C_l counts the nodes of
height l that two classes share. θ maximises the likelihood of the training classes' means. The cosines
between the classes' texts can be one more C.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize

from labelwarp.taxonomy.graph import Taxonomy
from labelwarp.taxonomy.groups import classes_below
from labelwarp.taxonomy.prior import Floats

_LEVELS = 4  # higher nodes are few, and share the last level's variance
_LOG_VARIANCES = (-8.0, 4.0)
_TINY = 1e-30


def shared_nodes(taxonomy: Taxonomy, nodes: Sequence[str]) -> Floats:
    """C, (levels, classes, classes)."""
    counts = np.zeros((_LEVELS, len(nodes), len(nodes)))
    for name, members in classes_below(taxonomy, nodes).items():
        if height := taxonomy.height(name):
            counts[min(height, _LEVELS) - 1][np.ix_(members, members)] += 1
    return counts


def text_cosines(texts: np.ndarray) -> Floats:
    """(classes, t) -> (classes, classes). Centred, since all prompts read much alike."""
    centred = texts - texts.mean(axis=0, dtype=np.float64)
    directions = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + _TINY)
    return directions @ directions.T


def covariance(variances: Floats, shared: Floats) -> Floats:
    return np.eye(shared.shape[1]) + np.tensordot(variances, shared, 1)


def fit_variances(shared: Floats, centred: Floats) -> Floats:
    """θ (levels,) for the centred means (classes, d). Their common scale is profiled out."""
    scatter = centred @ centred.T

    def surprise(log_variances: Floats) -> float:
        kernel = covariance(np.exp(log_variances), shared)
        scale = np.trace(np.linalg.solve(kernel, scatter)) + _TINY
        return float(np.linalg.slogdet(kernel).logabsdet + len(kernel) * np.log(scale))

    return np.exp(minimize(surprise, np.zeros(len(shared)), bounds=[_LOG_VARIANCES] * len(shared)).x)


def fitted_posterior(
    taxonomy: Taxonomy, means: Mapping[str, np.ndarray], nodes: Sequence[str], texts: np.ndarray | None = None
) -> tuple[Floats, Floats]:
    """Predict each node's mean and variance from the other classes. `nodes` include those of `means`.

    `texts` (len(nodes), t) are the features of their names.
    """
    trained = [nodes.index(name) for name in means]
    observed = np.array(list(means.values()), np.float64)
    centre, shared = observed.mean(axis=0), shared_nodes(taxonomy, nodes)
    if texts is not None:
        shared = np.concatenate([shared, [text_cosines(texts)]])
    kernel = covariance(fit_variances(shared[:, trained][:, :, trained], observed - centre), shared)

    precision = np.linalg.inv(kernel[np.ix_(trained, trained)])
    weights = kernel[:, trained] @ precision  # (nodes, trained)
    variance = kernel.diagonal() - (weights * kernel[:, trained]).sum(axis=1)
    # A training class is predicted from the others, which the precision's row does.
    weights[trained] = np.eye(len(trained)) - precision / precision.diagonal()[:, None]
    variance[trained] = 1 / precision.diagonal()
    return centre + weights @ (observed - centre), np.where(weights.any(axis=1), variance, np.inf)
