"""How much a photo's details count beside its features. Held-out labels decide, as far as they can."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import softmax

from labelwarp.heads.data import TrainingData
from labelwarp.validation.cross_validation import CrossValidation
from labelwarp.validation.folds import FoldSettings, make_folds
from labelwarp.validation.selection import default_estimator


@dataclass(frozen=True)
class BlendSettings:
    """The statistical constants of the blend. A weight is a block's variance over that of the features."""

    weights: tuple[tuple[float, ...], ...] = ((0, 0.3, 1, 3), (0, 0.3, 1.2))  # that each block may have
    evidence: float = 3.0  # times the log-likelihood. Few labels calibrate modestly, which hides differences
    step_cost: float = 2.5  # in log-odds, of each step up, where the encoder knows the field
    folds: FoldSettings = FoldSettings(most_labels=600)


def joined(data: TrainingData, more: np.ndarray) -> TrainingData:
    """Append columns (n, e) to the features. The texts say nothing of them."""
    texts = {wording: np.pad(text, ((0, 0), (0, more.shape[1]))) for wording, text in data.texts.items()}
    features = np.hstack([data.features, more], dtype=np.float32)
    return replace(data, features=features, texts=texts)


def blend_weights(
    data: TrainingData,
    blocks: list[np.ndarray],
    known_field: float,
    seed: int,
    settings: BlendSettings = BlendSettings(),
) -> np.ndarray:
    """Weigh the `blocks` (n, e) of details, which have the variance of the features: (blocks,).

    Every combination of weights is cross-validated, and counts by its posterior probability. The nearer
    `known_field` is to 1, the more evidence a weight needs.
    """
    rows = np.flatnonzero(data.labelled)
    data, levels = data.of_rows(rows), [range(len(each)) for each in settings.weights]
    steps = np.array(list(product(*levels)))
    log_odds = -settings.step_cost * known_field * steps.sum(axis=1)

    def weights_at(place: np.ndarray) -> np.ndarray:
        return np.array([*map(np.interp, place, levels, settings.weights)])

    if (folds := make_folds(data, seed, settings.folds)) and folds.informative:
        for number, weights in enumerate(map(weights_at, steps)):
            scaled = [block[rows] * np.sqrt(weight) for block, weight in zip(blocks, weights, strict=True)]
            tried = joined(data, np.hstack(scaled))
            loss = folds.weights @ CrossValidation(tried, folds).predict(default_estimator(tried)).loss
            log_odds[number] -= settings.evidence * folds.independent(folds.weights) * loss
    return weights_at(softmax(log_odds) @ steps)
