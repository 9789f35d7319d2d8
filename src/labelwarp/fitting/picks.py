"""Which photos to label next: the model's own picks, and random ones that test it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from labelwarp.fitting.evidence import UNLABELLED, Evidence
from labelwarp.fitting.head import Head
from labelwarp.fitting.herding import coverage, herd
from labelwarp.fitting.prior import class_prior
from labelwarp.fitting.training import Settings, train
from labelwarp.fitting.vectors import unit

ONE_RANDOM_IN = 4
_MOST_BEFORE_RANDOM = 100
_WEIGHT_IF_SURE = 0.15  # a class that the model is sure of, perhaps wrongly, still gets a label in time
_POOL, _POOL_A_PICK, _MOST_POOL = 5000, 4, 16_000
MOST_PICKS = _MOST_POOL // _POOL_A_PICK


class Pick(NamedTuple):
    row: int
    stands_for: int | None
    """About how many unlabelled photos are more like it than like any label. None for a random pick."""


def quick_head(evidence: Evidence) -> Head:
    """One fit, without holding any label out."""
    return train(evidence, class_prior(evidence), "symmetric").head(Settings.usual(evidence))


def is_reserved(lots: np.ndarray) -> np.ndarray:
    """`lots` (n,) are uniform in [0, 1). The model may not pick these photos, so they stay a fair sample."""
    return lots < 1 / ONE_RANDOM_IN


def random_picks(lots: np.ndarray, is_open: np.ndarray, count: int) -> list[Pick]:
    rows = np.flatnonzero(is_open & is_reserved(lots))
    return [Pick(int(row), None) for row in rows[np.argsort(lots[rows], kind="stable")[:count]]]


def model_picks(
    evidence: Evidence,
    head: Head,
    lots: np.ndarray,
    is_open: np.ndarray,
    count: int,
    asked: Sequence[int] = (),
) -> list[Pick]:
    """Herding, in which a photo weighs more as the model doubts it.

    `is_open` (n,) may be picked. The rows `asked` are about to get a label.
    """
    unlabelled = np.flatnonzero(evidence.labels == UNLABELLED)
    # Highest lots first: a random sample, without the reserved photos if there are enough others.
    pool = unlabelled[np.argsort(-lots[unlabelled], kind="stable")][: max(_POOL, _POOL_A_PICK * count)]
    allowed = np.flatnonzero(is_open[pool] & ~is_reserved(lots[pool]))
    if not len(allowed):
        return []
    answered = np.r_[np.flatnonzero(evidence.labels >= 0), np.array(asked, np.int64)]
    directions, known = (unit(evidence.features[rows] - head.centre) for rows in (pool, answered))
    best = np.partition(head.probabilities(evidence.features[pool]), -2, axis=1)[:, -2:]
    weights = _WEIGHT_IF_SURE + 1 - (best[:, 1] - best[:, 0])
    found = herd(directions, coverage(directions, known), weights, allowed, count)
    scale = len(unlabelled) / len(pool)
    return [Pick(int(pool[row]), round(scale * near)) for row, near in zip(*found, strict=True)]


def mixed(by_model: Sequence[Pick], at_random: Sequence[Pick], labels: int, classes: int) -> Iterator[Pick]:
    """In the order to ask for them, after `labels` answers. If one kind runs out, the other goes on.

    The first answers all go to the model's picks: before most classes have one, nothing could be tested.
    """
    lanes = iter(by_model), iter(at_random)
    for position in range(labels, labels + len(by_model) + len(at_random)):
        turn = position >= min(classes, _MOST_BEFORE_RANDOM) and position % ONE_RANDOM_IN == 0
        yield next(lanes[turn], None) or next(lanes[not turn])
