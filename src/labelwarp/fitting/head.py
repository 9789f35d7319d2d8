"""The classifier of features: a cosine to each class's mean under the warp, plus a linear score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from labelwarp.fitting.metric import Metric
from labelwarp.fitting.vectors import SHORTEST, chunks, row_dots, unit

_EXCESS_OF_ONE_IMAGE = 0.25


@dataclass(frozen=True, eq=False)
class Head:
    """With h = features − centre,

    cosine = (⟨u(h), μ⟩ + s) / √((⟨u(h), h⟩ + s) (⟨u(μ), μ⟩ + s))
    logits = sharpness · cosine + ⟨features, linear⟩ + bias + log_prior

    This is the paper's linear classifier on warped features: warping both sides would whiten twice.
    s is usually zero. A large one ranks by distance instead, which suits few dimensions.
    """

    centre: np.ndarray  # (d,)
    metric: Metric
    means: np.ndarray  # μ, (classes, d), centred
    counts: np.ndarray  # (classes,): how many images each mean is worth
    flatness: float  # s
    sharpness: float
    linear: np.ndarray  # (classes, d): the texts' part
    bias: np.ndarray  # (classes,)
    log_prior: np.ndarray  # (classes,), with a mean near zero
    added: np.ndarray  # (classes,) bool: added after the fit, and so without a linear score

    @cached_property
    def warped_means(self) -> np.ndarray:
        return self.metric(self.means)

    @cached_property
    def mean_lengths(self) -> np.ndarray:
        """(classes,). Dividing by them lets classes of 0 and of 100 images compete."""
        warped = self.warped_means
        lengths = self._lengths(warped, self.means)
        if self.added.all() or not self.added.any():
            return lengths
        # The warp damps the noise in the means that it was fitted with, and not in an added one, which is
        # therefore too long. The remedy stops short of taking over the images of its nearest neighbour.
        products = warped[self.added] @ self.means[~self.added].T + self.flatness
        nearest = (products / np.outer(lengths[self.added], lengths[~self.added])).max(axis=1)
        excess = 1 + _EXCESS_OF_ONE_IMAGE / np.sqrt(self.counts[self.added])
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
        """(n, d) -> (n, classes)."""
        looks = self.sharpness * self.cosines(features) + self.log_prior
        logits = looks + features @ self.linear.T + self.bias
        if self.added.any() and not self.added.all():
            # Added classes get the probability that looks alone give them. The others share the rest.
            lift = logsumexp(logits[:, ~self.added], axis=1) - logsumexp(looks[:, ~self.added], axis=1)
            logits[:, self.added] += lift[:, None]
        return logits

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        found = np.empty((len(features), len(self.means)), features.dtype)
        for rows in chunks(len(features), max(self.means.shape)):
            found[rows] = softmax(self.logits(features[rows]), axis=1)
        return found

    def familiarity(self, features: np.ndarray) -> np.ndarray:
        """(n,): the cosine to the nearest class mean.

        Not centred or warped: what known images share separates no classes, but gives strangers away.
        """
        return (unit(features) @ unit(self.means + self.centre).T).max(axis=1)

    def _lengths(self, warped: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.sqrt((row_dots(warped, rows) + self.flatness).clip(SHORTEST))
