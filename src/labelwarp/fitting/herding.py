"""The photos that best stand for all the others (MaxHerding: Bae, Noh and Sutherland, 2024)."""

import heapq
from typing import NamedTuple

import numpy as np

from labelwarp.fitting.vectors import chunks

_WIDTH = 0.5


class Herd(NamedTuple):
    chosen: np.ndarray  # (count,): rows of the pool, the most useful first
    stands_for: np.ndarray  # (count,): how many of the pool lay nearer to it than to anything before it


def kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """k = exp((cosine − 1) / width), of unit rows (n, d) and (m, d) -> (n, m)."""
    return np.exp((left @ right.T - 1) / np.float32(_WIDTH))


def coverage(pool: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """(n,): each one's kernel to the nearest of `labelled`, and 0 without any."""
    covered = np.zeros(len(pool), np.float32)
    for rows in chunks(len(labelled), len(pool)):
        covered = np.maximum(covered, kernel(pool, labelled[rows]).max(axis=1))
    return covered


def herd(pool: np.ndarray, covered: np.ndarray, weights: np.ndarray, allowed: np.ndarray, count: int) -> Herd:
    """Greedily maximise Σᵢ weightᵢ · max(coveredᵢ, max over the chosen of k(i, chosen)).

    `allowed` are the rows that may be chosen. Gains only fall, so a stale one is an upper bound.
    """
    likeness, covered = kernel(pool[allowed], pool), covered.copy()

    def loss(place: int) -> float:
        return -float((likeness[place] - covered).clip(0) @ weights)

    waiting = sorted((loss(place), place) for place in range(len(allowed)))
    chosen: list[int] = []
    stands_for = []
    while waiting and len(chosen) < count:
        _, place = heapq.heappop(waiting)
        if waiting and (fresh := (loss(place), place)) > waiting[0]:
            heapq.heappush(waiting, fresh)
            continue
        chosen.append(place)
        stands_for.append(np.count_nonzero(likeness[place] > covered))
        covered = np.maximum(covered, likeness[place])
    return Herd(allowed[chosen], np.array(stands_for, np.int64))
