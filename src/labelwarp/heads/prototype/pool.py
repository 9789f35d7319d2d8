"""Pseudo-labels for the pool: the images that have no label, or only a coarse one. +Q acts here."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import entr, softmax

from labelwarp.heads.data import UNLABELLED, PseudoLabels, TrainingData
from labelwarp.heads.prototype.head import PrototypeHead
from labelwarp.rows import SHORTEST, chunks, row_dots
from labelwarp.taxonomy.frequencies import Frequencies
from labelwarp.threads import thread_map

_SINKHORN_ROUNDS = 30
_LENGTH_SAMPLE = 64
_RULED_OUT = 1e4  # taken from the logits of the classes outside a coarse label


@dataclass(frozen=True)
class PoolSettings:
    """The statistical constants of pseudo-labelling, in a field that the encoder knows."""

    rounds: int = 6
    weight: float = 0.5  # of a pseudo-labelled image in its class's mean, where a label has 1
    scatter_weight: float = 0.5  # and in the scatter
    anchor_worth: float = 1.0  # how many anchors it counts as, which strengthens the warp
    surest: float = 1.0  # the share of a class's images that move its mean
    most_weight: float = 16.0  # that the pool can put on one class's mean
    # Soft guesses and a strong warp each merge siblings: the first blends their means, and the second damps
    # the very direction in which a wrongly sorted image differs from its class.
    logit_scale: float = 90.0
    strength: float = 0.4
    text_weight: float = 1.5
    candidates: int = 12  # the classes that an image is shared among
    many_classes: int = 1500  # above this, later rounds score only each image's `shortlist` from the first
    shortlist: int = 32
    largest_shift: float = 20.0  # of a logit: a share that no image supports is not filled at any price
    evenness: tuple[float, float] = (0.55, 0.85)  # exp(entropy) / classes of very uneven and of even shares
    uneven_power: float = 1.3  # that very uneven shares are raised to, where Q is not given
    even_power: float = 0.2  # likewise

    def towards(self, other: Self, share: float) -> Self:
        """Move each constant this `share` of the way to the `other`'s, on a logarithmic scale."""
        pairs = {each.name: (getattr(self, each.name), getattr(other, each.name)) for each in fields(self)}
        moved = {name: type(a)(a * (b / a) ** share) for name, (a, b) in pairs.items() if a != b}
        return replace(self, **moved)


# In other fields, the pool's clusters are often those of light or camera, and its shares uneven.
CAUTIOUS = PoolSettings(
    rounds=4, scatter_weight=0.12, anchor_worth=0.12, surest=0.4, strength=10.0, even_power=0.9
)


class Shortlist(NamedTuple):
    """Each image's likeliest classes, so that memory does not grow with images × classes."""

    classes: np.ndarray  # (n, k)
    logits: np.ndarray  # (n, k)

    @classmethod
    def among(cls, logits: np.ndarray, count: int) -> "Shortlist":
        """The `count` largest of each row of `logits` (n, classes)."""
        count = min(count, logits.shape[1])
        best = np.argpartition(logits, -count, axis=1)[:, -count:].copy()  # a view would keep all the columns
        return cls(best, np.take_along_axis(logits, best, axis=1))

    def best(self, count: int) -> "Shortlist":
        if count >= self.classes.shape[1]:
            return self
        places, logits = self.among(self.logits, count)
        return Shortlist(np.take_along_axis(self.classes, places, axis=1), logits)

    @property
    def probabilities(self) -> np.ndarray:
        return softmax(self.logits.astype(np.float64), axis=1)

    def shares(self, classes: int) -> np.ndarray:
        """(classes,): the mean prediction."""
        return np.bincount(self.classes.ravel(), self.probabilities.ravel(), classes) / len(self.classes)


class PoolScorer:
    """Approximates `head.logits` of the pool without warping it, which would cost more than all else.

    The symmetric warp moves to the side of the means, and shortens all images about alike.
    """

    def __init__(self, data: TrainingData, head: PrototypeHead) -> None:
        self._data, self._head, self._pool = data, head, np.flatnonzero(data.pool)
        sample = data.features[self._pool[:: 1 + len(self._pool) // _LENGTH_SAMPLE]] - head.centre
        shortened = row_dots(head.metric(sample), sample).sum()
        self._shortening = shortened / max(np.square(sample).sum(), SHORTEST)
        self._slopes = (head.logit_scale / head.mean_lengths).astype(np.float32)
        self._directions, self._read = head.warped_means * self._slopes[:, None], _used_columns(head.linear)
        self._bias = head.bias + head.log_prior + head.linear @ head.centre

    def likeliest(self, count: int) -> Shortlist:
        parts = thread_map(
            lambda rows: Shortlist.among(self._logits(rows, None), count),
            chunks(len(self._pool), max(self._directions.shape)),
        )
        return Shortlist(*map(np.concatenate, zip(*parts, strict=True)))

    def of(self, classes: np.ndarray) -> Shortlist:
        """Scores each image's own `classes` (n, k) alone."""
        parts = thread_map(
            lambda rows: self._logits(rows, classes[rows]),
            chunks(len(classes), classes.shape[1] * self._directions.shape[1]),
        )
        return Shortlist(classes, np.concatenate(list(parts)))

    def _logits(self, part: slice, classes: np.ndarray | None) -> np.ndarray:
        head, rows, own = self._head, self._pool[part], slice(None) if classes is None else classes
        centred = self._data.features[rows]
        centred -= head.centre
        lengths = np.sqrt((self._shortening * row_dots(centred, centred) + head.flatness).clip(SHORTEST))
        logits = _products(centred, self._directions, classes)
        logits /= lengths[:, None]
        logits += self._bias[own]
        if head.flatness:
            logits += (head.flatness / lengths)[:, None] * self._slopes[own]
        if self._read.stop:
            logits += _products(centred[:, self._read], head.linear[:, self._read], classes)
        coarse = self._data.labels[rows] - len(self._bias)
        allowed = self._data.coarse[coarse[coarse >= 0]]
        if classes is not None:
            allowed = np.take_along_axis(allowed, classes[coarse >= 0], axis=1)
        logits[coarse >= 0] -= _RULED_OUT * ~allowed
        return logits


def pseudo_label(candidates: Shortlist, data: TrainingData, settings: PoolSettings) -> PseudoLabels:
    """Turn the pool's scores into probabilities under which its unlabelled images have the shares Q."""
    free, shift = data.labels[data.pool] == UNLABELLED, np.zeros(len(data.classes))
    if free.any():
        unlabelled = Shortlist(candidates.classes[free], candidates.logits[free])
        frequencies = data.frequencies or guessed_frequencies(unlabelled.shares(len(shift)), settings)
        shift = sinkhorn_shift(unlabelled, frequencies, settings.largest_shift)
    shifts = free[:, None] * shift[candidates.classes]
    return PseudoLabels(candidates.classes, softmax(candidates.logits + shifts, axis=1))


def guessed_frequencies(shares: np.ndarray, settings: PoolSettings) -> Frequencies:
    """Guess Q for a pool that came without one, from its predicted `shares` (classes,).

    Nearly even shares differ by the model's bias, and are evened out. Very uneven ones are the pool's own,
    and are sharpened, so that the mistakes of a common class do not become the images of an absent one.
    """
    evenness = np.exp(entr(shares).sum()) / len(shares)
    power = np.interp(evenness, settings.evenness, [settings.uneven_power, settings.even_power])
    return Frequencies.of_classes(shares**power)


def surest(candidates: Shortlist, weights: np.ndarray, share: float) -> np.ndarray:
    """Zero the `weights` (n, k) but for this `share` of each class: its images with the largest lead."""
    if share >= 1:
        return weights
    ranked = np.sort(candidates.logits, axis=1)
    rivals = np.where(candidates.logits == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:])
    order = np.lexsort(((rivals - candidates.logits).ravel(), candidates.classes.ravel()))
    classes, ordered = candidates.classes.ravel()[order], weights.ravel()[order]
    totals = np.bincount(classes, ordered)
    before = np.cumsum(ordered) - ordered - (np.cumsum(totals) - totals)[classes]
    kept = np.empty(weights.size)
    kept[order] = ordered * (before <= share * totals[classes])
    return kept.reshape(weights.shape)


def sinkhorn_shift(candidates: Shortlist, frequencies: Frequencies, largest: float) -> np.ndarray:
    """(classes,): what to add to the logits so that the mean prediction has the shares Q."""
    cells, shift = frequencies.cell_of_class, np.zeros(len(frequencies.shares))
    entries = candidates.probabilities.ravel()
    frequencies = frequencies.at_least(np.bincount(cells, candidates.shares(len(cells))))
    rows = np.arange(len(candidates.classes)).repeat(candidates.classes.shape[1])
    by_cell = sparse.csr_array(
        (entries, (rows, cells[candidates.classes].ravel())), (rows[-1] + 1, len(shift))
    )
    by_image = by_cell.T  # SciPy would build this anew for each product from the left
    for _ in range(_SINKHORN_ROUNDS):
        scales = np.exp(shift)
        found = scales * (by_image @ (1 / (by_cell @ scales))) / by_cell.shape[0]
        shift = (shift + np.log(frequencies.shares / found.clip(1e-30)).clip(-3, 3)).clip(-largest, largest)
    return shift[cells]


def _products(rows: np.ndarray, by_class: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """(n, d), (classes, d) -> (n, classes), or only the entries `classes` (n, k) of that."""
    if classes is None:
        return rows @ by_class.T
    return np.stack([row_dots(rows, by_class[column]) for column in classes.T], axis=1)


def _used_columns(matrix: np.ndarray) -> slice:
    """The span of the columns that are not zero, as a slice, which copies nothing."""
    used = np.flatnonzero(matrix.any(axis=0))
    return slice(used[0], used[-1] + 1) if len(used) else slice(0)
