"""How often each class occurs among unlabelled photos, corrected for the model's confusions."""

from dataclasses import dataclass

import numpy as np

from labelwarp.heads.data import TrainingData
from labelwarp.rows import SHORTEST, spread
from labelwarp.taxonomy.frequencies import Frequencies
from labelwarp.taxonomy.label_relations import NOT_KNOWN
from labelwarp.validation.counting import COUNTS, Confusion
from labelwarp.validation.decision import DecisionRule, LabelRule
from labelwarp.validation.selection import Fitted


@dataclass(frozen=True)
class ShareSettings:
    """The constants of the estimate."""

    rounds: int = 100
    sample: int = 2000  # photos of the pool
    even: float = 0.1  # the part of the result that is spread evenly, since a share of zero is never certain


def unmixed(mean: np.ndarray, held_out: np.ndarray, truth: np.ndarray, rounds: int) -> np.ndarray:
    """Find the shares (classes,) under which held-out labels would get the `mean` prediction (classes,).

    `held_out` (h, classes) are their probabilities. This is expectation-maximisation, from even shares.
    """
    sizes = np.bincount(truth, minlength=len(mean)).clip(1)
    shares = np.full(len(mean), 1 / len(mean))
    for _ in range(rounds):
        expected = (shares / sizes)[truth].astype(held_out.dtype) @ held_out
        ratios = (mean / expected.clip(SHORTEST)).astype(held_out.dtype)
        shares *= np.bincount(truth, held_out @ ratios, len(mean)) / sizes
    return shares / shares.sum()


def has_telling_pool(data: TrainingData) -> bool:
    """Whether the pool is large enough to show how often each class occurs."""
    return bool(data.pool.sum() >= len(data.classes))


def traffic(fitted: Fitted, settings: ShareSettings = ShareSettings()) -> Frequencies:
    """The mix of classes that the model will meet: the user's frequencies, or the pool's, or the labels'."""
    data, held_out = fitted.given, fitted.out_of_fold
    if data.frequencies:
        return data.frequencies
    shares = (data.shots + 1) / (data.shots + 1).sum()
    if held_out and has_telling_pool(data):
        rows = spread(np.flatnonzero(data.pool), settings.sample)
        mean = fitted.head.probabilities(data.features[rows]).mean(axis=0)
        shares = unmixed(mean, np.exp(held_out.log_probabilities), held_out.truth, settings.rounds)
        shares = (1 - settings.even) * shares + settings.even / len(shares)
    return Frequencies.of_classes(shares)


def confusion_of(fitted: Fitted, rule: DecisionRule) -> list[Confusion] | None:
    """What `count` needs, if held-out labels can show it: one matrix, or one of no and yes for each label."""
    folds, held_out = fitted.folds, fitted.out_of_fold
    if not (folds and held_out and folds.informative) or fitted.is_of_normal_alone:
        return None
    if len(rule.classes) > COUNTS.most_classes:
        return None
    if isinstance(rule, LabelRule):
        found, never = [], np.zeros(len(folds.rows), bool)
        for yes, tags in zip(np.exp(held_out.log_probabilities.T), held_out.truth.T, strict=True):
            known = tags != NOT_KNOWN
            found.append(
                Confusion.of(np.c_[1 - yes, yes][known], tags[known], never[known], folds.by_cell[known])
            )
        return found
    kept, unlike = folds.left > 0, rule.is_unlike(held_out.in_distribution)
    probabilities = np.exp(held_out.log_probabilities[kept])
    return [Confusion.of(probabilities, folds.truth[kept], unlike[kept], folds.by_cell[kept])]
