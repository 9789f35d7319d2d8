"""What is believed of the class means before their images are averaged: +T, and the names.

The means are a Gaussian process over classes. Its mean follows the text of each class, and its kernel
counts shared ancestors and compares the texts. The labels decide how far either is trusted.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from labelwarp.fitting.evidence import Evidence
from labelwarp.fitting.kernel import Kernel, ancestor_lineage
from labelwarp.fitting.vectors import SHORTEST, chunks, class_means, unit

NOISE = 0.6
"""The variance of one image about its class's mean, relative to that of the means."""
_TAXONOMY_WEIGHT, _TEXT_WEIGHT = 2.0, 4.0  # in the kernel, beside 1 for what a class has to itself
_TEXT_IN_MEAN = 0.6

# Slopes of a softmax over image-text cosines. Text encoders are trained with one of about 100.
_USUAL_SLOPES = {"name": 45.0, "name and parent": 45.0, "description": 15.0}
_SLOPE_SPREAD = 25.0
_UNTRUSTED_SLOPE, _TRUSTED_SLOPE = 10.0, 60.0
_LOG_ODDS_OF_TRUE_NAMES = 2.0
_TRUSTED_SHARE, _PRIOR_LABELS = 0.15, 2  # of the labels' entropy, that the texts alone explain
_TRUSTED_CORRELATION = 0.2
_PRIOR_PAIRS = 30
_MOST_TESTED = 1000
_FAINTEST = 1e-3  # of a count: below it, a class has no image
_COPIES = 8  # that solving makes of its columns, counted in float32


class Prior(NamedTuple):
    kernel: Kernel
    text: np.ndarray  # (classes, d): centred over the classes, and scaled by its trust
    text_trust: float  # from 0 to 1
    taxonomy_trust: float

    @property
    def mean(self) -> np.ndarray:
        return _TEXT_IN_MEAN * self.text


def class_prior(evidence: Evidence) -> Prior:
    text, text_trust = trusted_text(evidence)
    lineage = ancestor_lineage(evidence.classes)
    taxonomy_trust = lineage_trust(lineage, evidence)
    kernel = Kernel.of(
        lineage * (_TAXONOMY_WEIGHT * taxonomy_trust) ** 0.5, unit(text) * (_TEXT_WEIGHT * text_trust) ** 0.5
    )
    return Prior(kernel, text_trust * text, text_trust, taxonomy_trust)


def posterior_means(prior: Prior, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """M = M₀ + K (NK + σI)⁻¹ (WᵀX − N M₀), for centred `sums` WᵀX (classes, d) and `counts` N (classes,)."""
    solve, mean = prior.kernel.solver((counts > _FAINTEST) * counts / NOISE), prior.mean
    surprise = sums / counts.clip(_FAINTEST)[:, None] - mean
    for columns in chunks(surprise.shape[1], _COPIES * len(surprise)):
        mean[:, columns] += prior.kernel.times(solve(surprise[:, columns]))
    return mean


def lineage_trust(lineage: sparse.csr_array, evidence: Evidence) -> float:
    """From 0 to 1: whether classes with shared ancestors look alike. Few classes cannot refute it."""
    rows = np.flatnonzero(evidence.labelled)
    seen, labels = np.unique(evidence.labels[rows], return_inverse=True)
    pairs = np.triu_indices(min(len(seen), _MOST_TESTED), 1)
    tested = lineage[seen[:_MOST_TESTED]]
    related = (tested @ tested.T).toarray()[pairs]
    if len(related) < 2 or related.std() < 1e-9:
        return 1.0
    means = class_means(evidence.features[rows], labels, len(seen))[0][:_MOST_TESTED]
    means = unit(means - means.mean(axis=0))
    alike = (means @ means.T)[pairs]
    correlation = np.mean((related - related.mean()) * alike) / max(related.std() * alike.std(), SHORTEST)
    measured = np.clip(correlation / _TRUSTED_CORRELATION, 0, 1)
    return float((len(related) * measured + _PRIOR_PAIRS) / (len(related) + _PRIOR_PAIRS))


def trusted_text(evidence: Evidence) -> tuple[np.ndarray, float]:
    """The blend of the wordings (classes, d), and its trust. Even one label a class tests the names."""
    if not evidence.texts:
        return np.zeros((len(evidence.classes), evidence.features.shape[1]), np.float32), 0.0
    texts = np.stack(list(evidence.texts.values()))
    texts = texts - texts.mean(axis=1, keepdims=True)
    rows = np.flatnonzero(evidence.labelled)
    rows = rows[:: 1 + len(rows) // _MOST_TESTED]
    usual = np.array([_USUAL_SLOPES[wording] for wording in evidence.texts])
    usual *= max(1.0, 2 * _USUAL_SLOPES["name"] / usual.sum())
    slopes, log_odds = zero_shot_slopes(evidence.features[rows] @ texts.mT, evidence.labels[rows], usual)
    blend = np.tensordot(slopes / max(slopes.sum(), SHORTEST), texts, 1).astype(np.float32)
    steepness = np.interp(slopes.sum(), [_UNTRUSTED_SLOPE, _TRUSTED_SLOPE], [0, 1])
    # Codes all read alike. They neither refute the usual slopes nor explain any label.
    explained = np.clip(log_odds / (_TRUSTED_SHARE * np.log(len(blend))), 0, len(rows))
    usefulness = (explained + _PRIOR_LABELS) / (len(rows) + _PRIOR_LABELS)
    return blend, float(steepness * usefulness * expit(log_odds + _LOG_ODDS_OF_TRUE_NAMES))


def zero_shot_slopes(cosines: np.ndarray, truth: np.ndarray, usual: np.ndarray) -> tuple[np.ndarray, float]:
    """The likeliest slopes (wordings,) of softmax(Σ slope · cosines), for cosines (wordings, n, classes).

    Also the log of the odds that the labels give those slopes, against texts that say nothing.
    """
    rows = np.arange(len(truth))

    def cost(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.tensordot(slopes, cosines, 1), axis=1)
        expected = np.tensordot(cosines, np.exp(logs), 2)
        away = (slopes - usual) / _SLOPE_SPREAD
        gradient = expected - cosines[:, rows, truth].sum(axis=1) + away / _SLOPE_SPREAD
        return away @ away / 2 - logs[rows, truth].sum(), gradient

    if not len(truth):
        return usual, np.inf
    best = minimize(cost, usual, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(usual))
    return best.x, len(truth) * np.log(cosines.shape[2]) - best.fun
