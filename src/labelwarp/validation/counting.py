"""Each class's share of some photos, corrected for the mistakes that the model made on held-out labels.

The held-out labels leave the confusion matrix uncertain. So the correction is repeated for many matrices
that they allow, and the results give the range.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from labelwarp.rows import SHORTEST


@dataclass(frozen=True)
class CountSettings:
    """The statistical constants of the count."""

    most_classes: int = 1000
    kept: int = 20  # of the classes that each is taken for
    belief: float = 3.0  # how many labels a class the probabilities' own expectation is worth
    most_labels: float = 40.0  # a class: new photos differ from labelled ones, however many those are
    most_unlike: float = 20.0  # likewise, of all classes, for how often a known photo seems unlike any
    draws: int = 200
    rounds: int = 15
    shrinkage: float = 0.15  # of the share towards the uncorrected one, in each round; the range has none
    tails: float = 0.04  # of the draws, on each side
    seen: tuple[float, float] = (5.0, 1.8)  # the Beta prior of the share of strangers that seem unlike


COUNTS = CountSettings()


class Share(NamedTuple):
    """A `share` of the photos in per cent, and its 90% range from `low` to `high`, which may be None."""

    share: float
    low: float | None
    high: float | None


class Confusion(NamedTuple):
    """What held-out labels showed, in a form for JSON."""

    taken_for: list[list[int]]  # for each class
    counts: list[list[float]]  # how many of its labels' probability went to those
    unlike: tuple[float, float]  # how many labels seemed unlike any class, and how many did not

    @classmethod
    def of(
        cls,
        probabilities: np.ndarray,
        truth: np.ndarray,
        unlike: np.ndarray,
        weights: np.ndarray,
        settings: CountSettings = COUNTS,
    ) -> Self:
        """Sum the `probabilities` (h, classes) of held-out labels. The other arrays are (h,)."""
        counts = np.zeros((probabilities.shape[1],) * 2)
        np.add.at(counts, truth, weights[:, None] * probabilities)
        expected = probabilities.T @ probabilities + SHORTEST * np.eye(len(counts))
        counts += settings.belief * expected / expected.sum(axis=1, keepdims=True)
        counts /= 1 + counts.sum(axis=1, keepdims=True) / settings.most_labels
        largest = np.argsort(-counts, axis=1)[:, : settings.kept]
        fewer = weights / (1 + weights.sum() / settings.most_unlike)
        flagged = round(float(fewer @ unlike), 2), round(float(fewer @ ~unlike), 2)
        return cls(largest.tolist(), np.take_along_axis(counts, largest, axis=1).round(4).tolist(), flagged)


def corrected(observed: np.ndarray, matrix: np.ndarray, rounds: int, shrinkage: float) -> np.ndarray:
    """Find shares (classes,) that `matrix` mixes into those `observed`, by expectation-maximisation."""
    shares = observed
    for _ in range(rounds):
        shares = shares * (matrix @ (observed / (shares @ matrix).clip(SHORTEST)))
        shares = (1 - shrinkage) * shares + shrinkage * observed
    return shares / shares.sum()


def estimate_shares(
    sums: np.ndarray, confusion: Confusion | None, settings: CountSettings = COUNTS
) -> list[Share]:
    """Give each class's share, and last that of photos of no class.

    `sums` (2, classes) adds up the probabilities of the photos that seem like a class, and of the others.
    """
    photos, flagged = sums.sum(), sums[1].sum()
    if confusion is None:
        return [Share(round(100 * float(each / photos), 2), None, None) for each in (*sums[0], flagged)]
    generator, counts = np.random.default_rng(0), np.zeros((sums.shape[1],) * 2)
    np.put_along_axis(counts, np.array(confusion.taken_for), confusion.counts, axis=1)
    draws = np.empty((2, settings.draws, len(counts) + 1))
    for number in range(settings.draws):
        false, true = generator.beta(*np.add(confusion.unlike, 1)), generator.beta(*settings.seen)
        unknown = np.clip((flagged / photos - false) / max(true - false, 0.1), 0, 1) * (flagged > 0)
        known = sums[0] + sums[1] * max(1 - unknown * true * photos / max(flagged, 1), 0)
        observed, matrix = (_dirichlet(generator, each) for each in (known + 0.1, counts))
        for kind, shrinkage in enumerate((settings.shrinkage, 0)):
            shares = corrected(observed, matrix, settings.rounds, shrinkage)
            draws[kind, number] = *(1 - unknown) * shares, unknown
    share, (low, high) = (
        draws[0].mean(axis=0),
        np.quantile(draws[1], [settings.tails, 1 - settings.tails], axis=0),
    )
    # A share is a whole number of photos, so the range's ends are too.
    low, high = (
        np.floor(np.minimum(low, share) * photos) / photos,
        np.ceil(np.maximum(high, share) * photos) / photos,
    )
    return [Share(*row) for row in (100 * np.c_[share, low, high]).clip(0, 100).round(2).tolist()]


def _dirichlet(generator: np.random.Generator, counts: np.ndarray) -> np.ndarray:
    drawn = generator.gamma(counts) + SHORTEST
    return drawn / drawn.sum(axis=-1, keepdims=True)
