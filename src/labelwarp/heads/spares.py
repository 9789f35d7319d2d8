"""Spare means: further class means without a label, which absorb the images that no class explains.

All features here are centred and have length one, so that a product of two is a cosine.
"""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from labelwarp.rows import chunks, class_means, unit


@dataclass(frozen=True)
class SpareSettings:
    """The statistical constants of the spare means."""

    kernel_width: float = 0.5  # in cosines
    rounds: int = 8
    logit_scale: float = 30.0
    pool_weight: float = 0.5  # of an unlabelled image, where a label has 1


SPARES = SpareSettings()


class Means(NamedTuple):
    """Rows of length one."""

    known: np.ndarray  # (classes, d)
    spares: np.ndarray  # (spares, d)


def fit_spares(
    labelled: np.ndarray, labels: np.ndarray, pool: np.ndarray, count: int, settings: SpareSettings = SPARES
) -> Means:
    """Fit the class means together with up to `count` spare ones.

    `labels` (m,) gives the class of each of `labelled` (m, d), and holds every number from 0 to its largest.
    Memory grows with the square of the `pool` (n, d), so give a sample of a large one.
    """
    classes = labels.max(initial=-1) + 1
    means, shots = class_means(labelled, labels, classes)
    covered = coverage(pool, labelled, settings.kernel_width)
    everyone = np.ones(len(pool), np.float32), np.arange(len(pool))
    seeds = pool[herd(pool, covered, *everyone, count, settings.kernel_width)[0]]
    held = np.vstack([means * shots[:, None].astype(np.float32), np.zeros_like(seeds)])
    return Means(*np.split(soft_kmeans(np.vstack([unit(means), seeds]), held, pool, settings), [classes]))


def soft_kmeans(
    means: np.ndarray, held: np.ndarray, pool: np.ndarray, settings: SpareSettings = SPARES
) -> np.ndarray:
    """Refine `means` (k, d): share the `pool` (n, d) among them by a softmax of cosines, and average.

    `held` (k, d) is the sum of each one's labelled images, which never change sides.
    """
    for _ in range(settings.rounds):
        shares = softmax(settings.logit_scale * (pool @ means.T), axis=1)
        means = unit(held + settings.pool_weight * (shares.T @ pool))
    return means


def kernel(left: np.ndarray, right: np.ndarray, width: float) -> np.ndarray:
    """k = exp((cosine − 1) / width): (n, d), (m, d) -> (n, m)."""
    return np.exp((left @ right.T - 1) / np.float32(width))


def coverage(pool: np.ndarray, labelled: np.ndarray, width: float) -> np.ndarray:
    """(n,): each one's kernel to the nearest of `labelled`, and 0 without any."""
    covered = np.zeros(len(pool), np.float32)
    for rows in chunks(len(labelled), len(pool)):
        covered = np.maximum(covered, kernel(pool, labelled[rows], width).max(axis=1))
    return covered


def herd(
    pool: np.ndarray, covered: np.ndarray, weights: np.ndarray, allowed: np.ndarray, count: int, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """Greedily maximise Σᵢ weightᵢ · max(coveredᵢ, max over the chosen of k(i, chosen)).

    This is MaxHerding (Bae, Noh and Sutherland, 2024). Returns the chosen of the rows `allowed`, best first,
    and how many of the pool lay nearer to each than to anything before it.
    """
    likeness, covered = kernel(pool[allowed], pool, width), covered.copy()

    def loss(place: int) -> float:
        return -float((likeness[place] - covered).clip(0) @ weights)

    waiting = sorted((loss(place), place) for place in range(len(allowed)))
    chosen: list[int] = []
    stands_for = []
    # Gains only fall, so a stale one is an upper bound.
    while waiting and len(chosen) < count:
        _, place = heapq.heappop(waiting)
        if waiting and (fresh := (loss(place), place)) > waiting[0]:
            heapq.heappush(waiting, fresh)
            continue
        chosen.append(place)
        stands_for.append(np.count_nonzero(likeness[place] > covered))
        covered = np.maximum(covered, likeness[place])
    return allowed[chosen], np.array(stands_for, np.int64)
