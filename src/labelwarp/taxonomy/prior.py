"""The taxonomy prior, +T (ours): class means are smooth along implications.

With L the Laplacian of the implication graph, D the indicator of the classes with training images, M their
mean features and λ the smoothing, a Gaussian random walk along the edges has the posterior

    mean P = (L + D/λ)⁻¹ D M/λ,    variance v_y = [(L + D/λ)⁻¹]_yy.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labelwarp.errors import LabelwarpError, listed
from labelwarp.taxonomy.graph import Taxonomy

Floats = NDArray[np.float64]

_COLUMNS_A_SOLVE = 64
_ROUNDING = 1e-9


def prior_weight(variance: ArrayLike, shots: ArrayLike, strength: float) -> Floats:
    """w = (σ/k) / (σ/k + v), the prior's share in a prototype of k shots.

    It is 0 where the prior knows nothing (v = ∞), and otherwise 1 where there is no support (k = 0).
    """
    v, k = np.asarray(variance, dtype=np.float64), np.asarray(shots, dtype=np.float64)
    known = np.isfinite(v)
    total = strength + k * np.where(known, v, 1.0)
    share = strength / np.where(total > 0, total, 1.0)
    return np.where(known, np.where(k > 0, share, 1.0), 0.0)


class TaxonomyPrior:
    """Predicts a class's mean feature from its relatives, and blends that with its support images.

    Args:
        taxonomy: the graph along which means are smooth.
        means: the mean feature (d,) of each training class, by node.
        strength: σ, the noise of one support image in units of one edge's variance. 0 turns the prior off.
        smoothing: λ, the noise of a training class's mean in the same units.

    Example:
        >>> prior = TaxonomyPrior(Taxonomy([("dog", "pet"), ("cat", "pet")]), {"dog": [1.0, 0.0]})
        >>> prior.prototypes(["cat"], support_means=[[0.0, 1.0]], shots=1).round(1).tolist()
        [[0.3, 0.7]]
    """

    def __init__(
        self,
        taxonomy: Taxonomy,
        means: Mapping[str, np.ndarray],
        *,
        strength: float = 1.0,
        smoothing: float = 0.3,
    ) -> None:
        from scipy import sparse
        from scipy.sparse import csgraph, linalg

        if not 0 <= strength < math.inf:
            raise LabelwarpError(f"The prior's strength is {strength}. Give a finite number, 0 or more.")
        if not 0 < smoothing < math.inf:
            raise LabelwarpError(f"The prior's smoothing is {smoothing}. Give a finite number above 0.")
        self.taxonomy, self.strength, self.smoothing = taxonomy, strength, smoothing
        features = _stack(means)
        self._means = dict(zip(means, features, strict=True))
        trained = self._numbers(list(means))

        m = len(taxonomy.nodes)
        edges = [(taxonomy.index(child), taxonomy.index(parent)) for child, parent in taxonomy.implications]
        children, parents = np.array(edges, dtype=np.int32).reshape(-1, 2).T
        adjacency = sparse.csr_array((np.ones(len(edges)), (children, parents)), shape=(m, m))
        adjacency = adjacency.maximum(adjacency.T)
        _, component = csgraph.connected_components(adjacency, directed=False)
        informed = np.isin(component, component[trained])

        # A component without training classes makes L + D/λ singular; a unit diagonal there gives it mean 0.
        diagonal = adjacency.sum(axis=1) + ~informed
        diagonal[trained] += 1 / smoothing
        precision = (sparse.diags_array(diagonal) - adjacency).tocsc()
        self._factor = linalg.splu(
            precision, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}
        )
        self._mean = np.zeros((m, features.shape[1]))
        self._mean[trained] = features / smoothing
        for start in range(0, features.shape[1], _COLUMNS_A_SOLVE):
            columns = slice(start, start + _COLUMNS_A_SOLVE)
            self._mean[:, columns] = self._factor.solve(self._mean[:, columns])
        self._variance = np.where(informed, np.nan, np.inf)  # NaN until it is asked for

    def posterior(self, nodes: Sequence[str]) -> tuple[Floats, Floats]:
        """Predict the mean (k, d) and variance (k,) of `nodes`; 0 and ∞ if no training class is connected."""
        numbers = self._numbers(nodes)
        unsolved = np.unique(numbers[np.isnan(self._variance[numbers])])
        for start in range(0, len(unsolved), _COLUMNS_A_SOLVE):
            rows = unsolved[start : start + _COLUMNS_A_SOLVE]
            columns = np.arange(len(rows))
            units = np.zeros((len(self._variance), len(rows)), order="F")
            units[rows, columns] = 1.0
            self._variance[rows] = self._factor.solve(units)[rows, columns]
        return self._mean[numbers], self._variance[numbers]

    def posterior_from_relatives(self, nodes: Sequence[str]) -> tuple[Floats, Floats]:
        """As `posterior`, with each of `nodes` predicted as if it had no training image of its own.

        An observation adds 1/λ to the precision and M/λ to precision × mean, so it can be taken off again.
        """
        mean, variance = self.posterior(nodes)
        for row, name in enumerate(nodes):
            if name in self._means:
                precision = 1 / variance[row] - 1 / self.smoothing
                alone = precision * self.smoothing < _ROUNDING
                weighted = mean[row] / variance[row] - self._means[name] / self.smoothing
                mean[row], variance[row] = (0.0, np.inf) if alone else (weighted / precision, 1 / precision)
        return mean, variance

    def prototypes(self, nodes: Sequence[str], support_means: ArrayLike, shots: ArrayLike) -> Floats:
        """Blend each class's support images with what its relatives predict.

        Args:
            nodes: The k classes.
            support_means: Their mean features (k, d). Rows of 0 shots are not read.
            shots: How many images each mean has: one count, or (k,).

        Returns:
            (1 − w)·support_means + w·P, (k, d).
        """
        mean, variance = self.posterior(nodes)
        support, counts = np.asarray(support_means, dtype=np.float64), np.asarray(shots)
        if support.shape != mean.shape:
            raise LabelwarpError(f"support_means has shape {support.shape}, and {mean.shape} is expected.")
        if counts.shape not in ((), variance.shape) or (counts < 0).any():
            raise LabelwarpError(f"shots must be one count, or {len(variance)} counts, and none negative.")
        weight = prior_weight(variance, counts, self.strength)[:, None]
        return (1 - weight) * np.where(counts[..., None] > 0, support, 0.0) + weight * mean

    def _numbers(self, nodes: Sequence[str]) -> NDArray[np.int64]:
        return np.array([self.taxonomy.index(name) for name in nodes], dtype=np.int64)


def _stack(means: Mapping[str, np.ndarray]) -> Floats:
    rows = [np.asarray(mean, dtype=np.float64) for mean in means.values()]
    if not rows:
        raise LabelwarpError("The prior needs the mean feature of at least one training class.")
    if len(shapes := sorted({row.shape for row in rows})) > 1 or rows[0].ndim != 1:
        raise LabelwarpError(f"Class means must be vectors of one length, and have shapes {listed(shapes)}.")
    if broken := [name for name, row in zip(means, rows, strict=True) if not np.isfinite(row).all()]:
        raise LabelwarpError(f"The mean features of {listed(broken)} are not finite. Check the backbone.")
    return np.stack(rows)
