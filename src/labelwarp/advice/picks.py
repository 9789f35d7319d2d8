"""Which photos to label next: the model's own picks, and random ones that test it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelwarp.heads.data import UNLABELLED, TrainingData
from labelwarp.heads.multi_label import MultiLabelHead
from labelwarp.heads.prototype.head import PrototypeHead
from labelwarp.heads.spares import coverage, herd
from labelwarp.rows import unit

_POOL, _POOL_A_PICK, _MOST_POOL = 5000, 4, 16_000
MOST_PICKS = _MOST_POOL // _POOL_A_PICK


@dataclass(frozen=True)
class PickSettings:
    """The statistical constants of the picks."""

    one_random_in: int = 4
    most_before_random: int = 100  # labels; or one a class, if that is fewer
    weight_if_sure: float = 0.15  # a class that the model is sure of, perhaps wrongly, gets a label in time
    kernel_width: float = 0.5  # in cosines


PICKS = PickSettings()


class Pick(NamedTuple):
    row: int
    stands_for: int | None
    """About how many unlabelled photos are more like it than like any label. None for a random pick."""


def is_reserved(lots: np.ndarray) -> np.ndarray:
    """(n,) bool: the photos that the model may not pick, a fair sample. `lots` are uniform in [0, 1)."""
    return lots < 1 / PICKS.one_random_in


def random_picks(lots: np.ndarray, is_open: np.ndarray, count: int) -> list[Pick]:
    rows = np.flatnonzero(is_open & is_reserved(lots))
    return [Pick(int(row), None) for row in rows[np.argsort(lots[rows], kind="stable")[:count]]]


def model_picks(
    data: TrainingData,
    head: PrototypeHead | MultiLabelHead | None,
    lots: np.ndarray,
    is_open: np.ndarray,
    count: int,
    asked: Sequence[int] = (),
) -> list[Pick]:
    """Pick the photos that best cover the others. Uncertain ones weigh more: 1.15 − (p₁ − p₂).

    `is_open` (n,) may be picked. The rows `asked` are about to get a label.
    Without a `head`, all photos weigh the same.
    """
    unlabelled = np.flatnonzero(data.labels == UNLABELLED)
    # Highest lots first: a random sample, without the reserved photos if there are enough others.
    pool = unlabelled[np.argsort(-lots[unlabelled], kind="stable")][: max(_POOL, _POOL_A_PICK * count)]
    allowed = np.flatnonzero(is_open[pool] & ~is_reserved(lots[pool]))
    if not len(allowed):
        return []
    answered = np.r_[np.flatnonzero(data.labels >= 0), np.array(asked, np.int64)]
    if head is None:
        centre, weights = data.features[pool].mean(axis=0), np.ones(len(pool), np.float32)
    else:
        found = head.probabilities(data.features[pool])
        if data.tags is None:
            leads = np.ptp(np.partition(found, -2, axis=1)[:, -2:], axis=1)
        else:
            leads = np.abs(2 * found - 1).min(axis=1)
        centre, weights = head.centre, PICKS.weight_if_sure + 1 - leads
    directions, known = (unit(data.features[rows] - centre) for rows in (pool, answered))
    covered = coverage(directions, known, PICKS.kernel_width)
    herded = herd(directions, covered, weights, allowed, count, PICKS.kernel_width)
    scale = len(unlabelled) / len(pool)
    return [Pick(int(pool[row]), round(scale * near)) for row, near in zip(*herded, strict=True)]


def mixed(by_model: Sequence[Pick], at_random: Sequence[Pick], labels: int, classes: int) -> Iterator[Pick]:
    """Merge the two kinds of picks in the order to ask for them, after `labels` answers.

    If one kind runs out, the other goes on.
    The first answers all go to the model's picks: before most classes have one, nothing could be tested.
    """
    lanes = iter(by_model), iter(at_random)
    for position in range(labels, labels + len(by_model) + len(at_random)):
        turn = position >= min(classes, PICKS.most_before_random) and position % PICKS.one_random_in == 0
        yield next(lanes[turn], None) or next(lanes[not turn])
