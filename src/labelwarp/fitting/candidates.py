"""Each pool image's likeliest classes, so that memory does not grow with images × classes."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from labelwarp.fitting.evidence import Evidence
from labelwarp.fitting.head import Head
from labelwarp.fitting.vectors import SHORTEST, chunks, row_dots
from labelwarp.threads import side_by_side

_LENGTH_SAMPLE = 64
_RULED_OUT = 1e4  # taken from the logits of the classes outside a coarse label


class Candidates(NamedTuple):
    classes: np.ndarray  # (n, k)
    logits: np.ndarray  # (n, k)

    @classmethod
    def among(cls, logits: np.ndarray, count: int) -> "Candidates":
        """The `count` largest of each row of `logits` (n, classes)."""
        count = min(count, logits.shape[1])
        best = np.argpartition(logits, -count, axis=1)[:, -count:].copy()  # a view would keep all the columns
        return cls(best, np.take_along_axis(logits, best, axis=1))

    def best(self, count: int) -> "Candidates":
        if count >= self.classes.shape[1]:
            return self
        places, logits = self.among(self.logits, count)
        return Candidates(np.take_along_axis(self.classes, places, axis=1), logits)

    def probabilities(self, shift: np.ndarray) -> np.ndarray:
        """(n, k), with `shift` (classes,) added to the logits."""
        return softmax(self.logits + shift[self.classes], axis=1)

    def shares(self, shift: np.ndarray) -> np.ndarray:
        """(classes,): the mean prediction."""
        totals = np.bincount(self.classes.ravel(), self.probabilities(shift).ravel(), len(shift))
        return totals / len(self.classes)


class PoolScorer:
    """`head.logits` of the pool, without warping it: that would cost more than all else in a round.

    The symmetric warp moves to the side of the means, and shortens all images about alike.
    """

    def __init__(self, evidence: Evidence, head: Head) -> None:
        self._evidence, self._head, self._pool = evidence, head, np.flatnonzero(evidence.pool)
        sample = evidence.features[self._pool[:: 1 + len(self._pool) // _LENGTH_SAMPLE]] - head.centre
        shortened = row_dots(head.metric(sample), sample).sum()
        self._shortening = shortened / max(np.square(sample).sum(), SHORTEST)
        self._slopes = (head.sharpness / head.mean_lengths).astype(np.float32)
        self._directions, self._read = head.warped_means * self._slopes[:, None], _used_columns(head.linear)
        self._bias = head.bias + head.log_prior + head.linear @ head.centre

    def likeliest(self, count: int) -> Candidates:
        parts = side_by_side(
            lambda rows: Candidates.among(self._logits(rows, None), count),
            chunks(len(self._pool), max(self._directions.shape)),
        )
        return Candidates(*map(np.concatenate, zip(*parts, strict=True)))

    def of(self, classes: np.ndarray) -> Candidates:
        """Scores each image's own `classes` (n, k) alone."""
        parts = side_by_side(
            lambda rows: self._logits(rows, classes[rows]),
            chunks(len(classes), classes.shape[1] * self._directions.shape[1]),
        )
        return Candidates(classes, np.concatenate(list(parts)))

    def _logits(self, part: slice, classes: np.ndarray | None) -> np.ndarray:
        head, rows, own = self._head, self._pool[part], slice(None) if classes is None else classes
        centred = self._evidence.features[rows]
        centred -= head.centre
        lengths = np.sqrt((self._shortening * row_dots(centred, centred) + head.flatness).clip(SHORTEST))
        logits = _products(centred, self._directions, classes)
        logits /= lengths[:, None]
        logits += self._bias[own]
        if head.flatness:
            logits += (head.flatness / lengths)[:, None] * self._slopes[own]
        if self._read.stop:
            logits += _products(centred[:, self._read], head.linear[:, self._read], classes)
        coarse = self._evidence.labels[rows] - len(self._bias)
        allowed = self._evidence.coarse[coarse[coarse >= 0]]
        if classes is not None:
            allowed = np.take_along_axis(allowed, classes[coarse >= 0], axis=1)
        logits[coarse >= 0] -= _RULED_OUT * ~allowed
        return logits


def _products(rows: np.ndarray, by_class: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """(n, d), (classes, d) -> (n, classes), or only the entries `classes` (n, k) of that."""
    if classes is None:
        return rows @ by_class.T
    return np.stack([row_dots(rows, by_class[column]) for column in classes.T], axis=1)


def _used_columns(matrix: np.ndarray) -> slice:
    """From the first to the last that is not zero. A slice of the features copies nothing."""
    used = np.flatnonzero(matrix.any(axis=0))
    return slice(used[0], used[-1] + 1) if len(used) else slice(0)
