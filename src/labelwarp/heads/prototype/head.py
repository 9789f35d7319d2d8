"""The prototype head's score, once in NumPy and once as ONNX nodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from labelwarp.heads.base import Graph, Head
from labelwarp.heads.prototype.metric import CENTRED, WARPED, Metric
from labelwarp.rows import SHORTEST, row_dots, unit


@dataclass(frozen=True, eq=False, kw_only=True)
class PrototypeHead(Head):
    """A cosine to each class's mean under the warp, plus a linear score. With h = features − centre,

    cosine = (⟨u(h), μ⟩ + s) / √((⟨u(h), h⟩ + s) (⟨u(μ), μ⟩ + s))
    logits = logit_scale · cosine + ⟨features, linear⟩ + bias + log_prior

    This is the paper's linear classifier on warped features: warping both sides would whiten twice.
    s is usually zero. A large one ranks by distance instead, which suits few dimensions.
    """

    centre: np.ndarray  # (d,)
    metric: Metric
    means: np.ndarray  # μ, (classes, d), centred
    counts: np.ndarray  # (classes,): how many images each mean is worth
    flatness: float  # s
    logit_scale: float
    linear: np.ndarray  # (classes, d): the texts' part
    bias: np.ndarray  # (classes,)
    added: np.ndarray  # (classes,) bool: added after the fit, and so without a linear score
    added_excess: float = 0.25  # how much too long an added mean of one image is
    rarity: np.ndarray | float = 0.0  # (classes,): 1/√images, a multiple of which is in the bias

    @cached_property
    def warped_means(self) -> np.ndarray:
        return self.metric(self.means)

    @cached_property
    def mean_lengths(self) -> np.ndarray:
        """(classes,). Dividing by them lets classes of 0 and of 100 images compete."""
        warped = self.warped_means
        lengths = self._lengths(warped, self.means)
        if not self._has_added:
            return lengths
        # The warp damps the noise in the means that it was fitted with, and not in an added one, which is
        # therefore too long. The remedy stops short of taking over the images of its nearest neighbour.
        products = warped[self.added] @ self.means[~self.added].T + self.flatness
        nearest = (products / np.outer(lengths[self.added], lengths[~self.added])).max(axis=1)
        excess = 1 + self.added_excess / np.sqrt(self.counts[self.added])
        lengths[self.added] /= np.minimum(excess, nearest.clip(SHORTEST, 1) ** -0.5)
        return lengths

    def cosines(self, features: np.ndarray) -> np.ndarray:
        """(n, d) -> (n, classes)."""
        centred = features - self.centre
        warped = self.metric(centred)
        return (warped @ self.means.T + self.flatness) / np.outer(
            self._lengths(warped, centred), self.mean_lengths
        )

    def logits(self, features: np.ndarray) -> np.ndarray:
        looks = self.logit_scale * self.cosines(features) + self.log_prior
        logits = looks + features @ self.linear.T + self.bias
        if self._has_added:
            # Added classes get the probability that looks alone give them. The others share the rest.
            lift = logsumexp(logits[:, ~self.added], axis=1) - logsumexp(looks[:, ~self.added], axis=1)
            logits[:, self.added] += lift[:, None]
        return logits

    def in_distribution(self, features: np.ndarray) -> np.ndarray:
        """(n,): the cosine to the nearest class mean.

        Not centred or warped: what known images share separates no classes, but gives strangers away.
        """
        return (unit(features) @ unit(self.means + self.centre).T).max(axis=1)

    def write(self, graph: Graph, features: str) -> tuple[str, str]:
        """The constants' names are part of the file format: `--support` reads them back."""
        apply, constant = graph.apply, graph.constant
        centre, means = constant("centre", self.centre), constant("means", self.means)
        flatness = constant("flatness", self.flatness)
        apply("Sub", features, centre, output=CENTRED)
        self.metric.write(graph.part("warp"))
        squared = apply("Add", graph.reduce("ReduceSum", apply("Mul", WARPED, CENTRED)), flatness)
        length = apply("Sqrt", apply("Max", squared, constant("least_square", SHORTEST)))
        lengths = apply("Mul", length, constant("lengths", self.mean_lengths))
        cosines = apply("Div", apply("Gemm", WARPED, means, flatness, transB=1), lengths)
        looks = apply("Mul", cosines, constant("sharpness", self.logit_scale))
        looks = apply("Add", looks, constant("log_prior", self.log_prior))
        text = apply("Gemm", features, constant("linear", self.linear), constant("bias", self.bias), transB=1)
        logits = apply("Add", looks, text)
        if self._has_added:
            fitted = constant("fitted", np.flatnonzero(~self.added), np.int64)
            old = (apply("Gather", each, fitted, axis=1) for each in (logits, looks))
            lift = apply("Sub", *(graph.reduce("ReduceLogSumExp", each) for each in old))
            logits = apply("Add", logits, apply("Mul", lift, constant("added", self.added)))
        plain = apply("Gemm", graph.unit(features), graph.unit(apply("Add", means, centre)), transB=1)
        return logits, graph.reduce("ReduceMax", plain, keep=False)

    def terms(self, features: np.ndarray) -> list[np.ndarray]:
        return [self.cosines(features), features @ self.linear.T + self.bias, np.asarray(self.rarity)]

    def metadata(self) -> dict[str, Any]:
        return {"counts": self.counts.astype(float).round(3).tolist()}

    @property
    def _has_added(self) -> bool:
        return bool(self.added.any() and not self.added.all())

    def _lengths(self, warped: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.sqrt((row_dots(warped, rows) + self.flatness).clip(SHORTEST))
