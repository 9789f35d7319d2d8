"""What is believed of the class means before their images are averaged: +T, and the names.

The means are a Gaussian process over classes. Its mean follows the text of each class, and its kernel
counts shared ancestors and compares the texts. The labels decide how far either is trusted.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from labelwarp.heads.data import TrainingData
from labelwarp.rows import SHORTEST, chunks, class_means, unit
from labelwarp.taxonomy.kernel import Kernel, ancestor_lineage

_MOST_TESTED = 1000
_FAINTEST = 1e-3  # of a count: below it, a class has no image
_COPIES = 8  # that solving makes of its columns, counted in float32


@dataclass(frozen=True)
class MeanPriorSettings:
    """The prior's statistical constants. A slope is that of a softmax over image-text cosines."""

    noise: float = 0.6  # the variance of one image about its class's mean, relative to that of the means
    taxonomy_weight: float = 2.0  # in the kernel, beside 1 for what a class has to itself
    text_weight: float = 4.0  # likewise
    text_in_mean: float = 0.6  # the share of a class's text in its prior mean
    name_slope: float = 45.0  # expected of each wording of the name; text encoders are trained with 100
    description_slope: float = 15.0
    slope_spread: float = 25.0  # the standard deviation about those
    trusted_slopes: tuple[float, float] = (10.0, 60.0)  # total slopes that earn no trust, and full trust
    name_log_odds: float = 2.0  # that the names are true, before any label is seen
    trusted_share: float = 0.15  # of the labels' entropy, that fully trusted texts explain alone
    prior_labels: float = 2.0  # how many labels the belief in the texts is worth
    telling_shares: tuple[float, float] = (0.25, 0.5)  # of that entropy: texts that cannot, and can, steer
    doubt: float = 5.0  # nats added to that entropy, so that a few lucky labels prove nothing
    trusted_correlation: float = 0.2  # between shared ancestors and likeness, that earns full trust
    prior_pairs: float = 30.0  # how many pairs of classes the belief in the taxonomy is worth


class Texts(NamedTuple):
    """The wordings as one, and what the labels say of it. Both numbers are from 0 to 1."""

    blend: np.ndarray  # (classes, d), centred over the classes
    trust: float  # that they say something true
    telling: float  # that they tell the classes apart by themselves, as where the encoder knows the field


class MeanPrior(NamedTuple):
    kernel: Kernel
    text: np.ndarray  # (classes, d): centred over the classes, and scaled by its trust
    text_trust: float  # from 0 to 1
    known_field: float  # that the encoder knows such classes: by their names, or by the photos' variety
    taxonomy_trust: float
    settings: MeanPriorSettings

    @classmethod
    def fit(cls, data: TrainingData, settings: MeanPriorSettings) -> "MeanPrior":
        """Build the prior, trusting the texts and the taxonomy as far as the labels bear them out."""
        text, text_trust, telling = trusted_text(data, settings)
        lineage = ancestor_lineage(data.classes)
        taxonomy_trust = lineage_trust(lineage, data, settings)
        kernel = Kernel.of(
            lineage * (settings.taxonomy_weight * taxonomy_trust) ** 0.5,
            unit(text) * (settings.text_weight * text_trust) ** 0.5,
        )
        known_field = max(telling, data.variety)
        return cls(kernel, text_trust * text, text_trust, known_field, taxonomy_trust, settings)

    @property
    def mean(self) -> np.ndarray:
        return self.settings.text_in_mean * self.text

    def posterior_means(self, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """M = M₀ + K (NK + σI)⁻¹ (WᵀX − N M₀), for centred `sums` WᵀX (classes, d) and `counts` N."""
        solve, mean = self.kernel.solver((counts > _FAINTEST) * counts / self.settings.noise), self.mean
        surprise = sums / counts.clip(_FAINTEST)[:, None] - mean
        if len(mean) < mean.shape[1]:  # then the matrix itself takes fewer solves than the features do
            mean += self.kernel.times(solve(np.eye(len(mean)))) @ surprise
            return mean
        for columns in chunks(surprise.shape[1], _COPIES * len(surprise)):
            mean[:, columns] += self.kernel.times(solve(surprise[:, columns]))
        return mean


def lineage_trust(lineage: sparse.csr_array, data: TrainingData, settings: MeanPriorSettings) -> float:
    """Measure, from 0 to 1, whether related classes look alike. Few classes cannot refute it."""
    rows = np.flatnonzero(data.labelled)
    seen, labels = np.unique(data.labels[rows], return_inverse=True)
    pairs = np.triu_indices(min(len(seen), _MOST_TESTED), 1)
    tested = lineage[seen[:_MOST_TESTED]]
    related = (tested @ tested.T).toarray()[pairs]
    if len(related) < 2 or related.std() < 1e-9:
        return 1.0
    means = class_means(data.features[rows], labels, len(seen))[0][:_MOST_TESTED]
    means = unit(means - means.mean(axis=0))
    alike = (means @ means.T)[pairs]
    correlation = np.mean((related - related.mean()) * alike) / max(related.std() * alike.std(), SHORTEST)
    measured = np.clip(correlation / settings.trusted_correlation, 0, 1)
    return float((len(related) * measured + settings.prior_pairs) / (len(related) + settings.prior_pairs))


def trusted_text(data: TrainingData, settings: MeanPriorSettings) -> Texts:
    """Blend the wordings, and test them on the labels. Even one label a class does that."""
    if not data.texts:
        return Texts(np.zeros((len(data.classes), data.features.shape[1]), np.float32), 0.0, 0.0)
    texts = np.stack(list(data.texts.values()))
    texts = texts - texts.mean(axis=1, keepdims=True)
    rows = np.flatnonzero(data.labelled)
    rows = rows[:: 1 + len(rows) // _MOST_TESTED]
    described = np.array([wording == "description" for wording in data.texts])
    usual = np.where(described, settings.description_slope, settings.name_slope)
    usual *= max(1.0, 2 * settings.name_slope / usual.sum())
    cosines = data.features[rows] @ texts.mT
    slopes, log_odds = zero_shot_slopes(cosines, data.labels[rows], usual, settings.slope_spread)
    blend = np.tensordot(slopes / max(slopes.sum(), SHORTEST), texts, 1).astype(np.float32)
    steepness = np.interp(slopes.sum(), settings.trusted_slopes, [0, 1])
    # Codes all read alike. They neither refute the usual slopes nor explain any label.
    explained = np.clip(log_odds / (settings.trusted_share * np.log(len(blend))), 0, len(rows))
    usefulness = (explained + settings.prior_labels) / (len(rows) + settings.prior_labels)
    share = log_odds / (len(rows) * np.log(len(blend)) + settings.doubt)
    trust = steepness * usefulness * expit(log_odds + settings.name_log_odds)
    return Texts(blend, float(trust), float(np.interp(share, settings.telling_shares, [0, 1])))


def zero_shot_slopes(
    cosines: np.ndarray, truth: np.ndarray, usual: np.ndarray, deviation: float
) -> tuple[np.ndarray, float]:
    """Fit the slopes (wordings,) of softmax(Σ slope · cosines), for cosines (wordings, n, classes).

    Also return the log of the odds that the labels give those slopes, against texts that say nothing.
    """
    rows = np.arange(len(truth))

    def cost(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.tensordot(slopes, cosines, 1), axis=1)
        expected = np.tensordot(cosines, np.exp(logs), 2)
        away = (slopes - usual) / deviation
        gradient = expected - cosines[:, rows, truth].sum(axis=1) + away / deviation
        return away @ away / 2 - logs[rows, truth].sum(), gradient

    if not len(truth):
        return usual, np.inf
    best = minimize(cost, usual, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(usual))
    return best.x, len(truth) * np.log(cosines.shape[2]) - best.fun
