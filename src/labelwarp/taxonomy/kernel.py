"""How alike the class means are thought to be, without a matrix of classes × classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from labelwarp.taxonomy.classes import Classes


@dataclass(frozen=True, eq=False)
class Kernel:
    """K = own · I + LLᵀ + DDᵀ."""

    own: float
    lineage: sparse.csr_array  # L, (classes, groups)
    texts: np.ndarray  # D, (classes, at most the features' width)

    @classmethod
    def of(cls, lineage: sparse.csr_array, texts: np.ndarray) -> Self:
        """I + LLᵀ + DDᵀ, scaled to a mean diagonal of one."""
        texts = texts[:, texts.any(axis=0)].astype(np.float64)
        if len(texts) < texts.shape[1]:
            texts = np.transpose(np.linalg.qr(texts.T, mode="r"))
        own = 1 / float(1 + (np.square(lineage.data).sum() + np.square(texts).sum()) / len(texts))
        return cls(own, lineage.astype(np.float64) * own**0.5, texts * own**0.5)

    def times(self, x: np.ndarray) -> np.ndarray:
        """Kx, for x (classes, k)."""
        return self.own * x + self.lineage @ (self.lineage.T @ x) + self.texts @ (self.texts.T @ x)

    def solver(self, precisions: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """x (classes, k) -> (K + diag(1 / precisions))⁻¹ x. A class with a precision of zero drops out.

        By Woodbury's identity, twice: for the tree, whose system is sparse, and then for the texts.
        """
        weights = (precisions / (self.own * precisions + 1))[:, None]
        weighted = sparse.csr_array(self.lineage * weights)
        tree = splu(sparse.csc_array(sparse.eye_array(weighted.shape[1]) + self.lineage.T @ weighted))

        def without_texts(x: np.ndarray) -> np.ndarray:
            return weights * x - weighted @ tree.solve(weighted.T @ x)

        if not self.texts.size:
            return without_texts
        solved = without_texts(self.texts)
        factor = linalg.cho_factor(np.eye(self.texts.shape[1]) + self.texts.T @ solved)
        return lambda x: (
            without_texts(x) - solved @ linalg.cho_solve(factor, solved.T @ x, check_finite=False)
        )


def ancestor_lineage(classes: Classes) -> sparse.csr_array:
    """L (classes, groups), such that LLᵀ counts shared ancestors, scaled to a mean diagonal of one."""
    groups = [rows for rows in classes.below.values() if 1 < len(rows) < len(classes)]
    members = np.concatenate([np.empty(0, np.int64), *groups])
    above = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])
    entries = np.full(len(members), (len(classes) / max(len(members), 1)) ** 0.5)
    return sparse.csr_array((entries, (members, above)), (len(classes), max(len(groups), 1)))
