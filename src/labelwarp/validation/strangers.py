"""Which unlabelled photos fit no class. Held-out labels say how little reach a photo of a class can have."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from labelwarp.heads.data import OUTSIDE, UNLABELLED, TrainingData
from labelwarp.heads.open_set import REACH, OpenSetHead, Spares, neighbour_graph, reach, small_clusters
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.rows import SHORTEST, class_means, rows_by_class, spread, unit
from labelwarp.validation.decision import ood_threshold
from labelwarp.validation.folds import Folds, make_folds
from labelwarp.validation.selection import Fitted


@dataclass(frozen=True)
class StrangerSettings:
    """The statistical constants of the search for strangers."""

    most_classes: int = 1000
    least_pool: tuple[int, int] = (30, 2)  # photos, and photos a class
    sample: int = 2000  # of the pool, and of the labels
    stand_ins: int = 3  # photos, for a class that is known only by its name
    least_sources: int = 2  # of a labelled class. One label reaches less than the held-out ones suggest
    false_alarms: tuple[float, float] = (0.02, 0.15)  # the least and the most, among held-out labels
    price: float = 0.65  # of a false alarm in photos of the pool, times the cube root of the labels a class
    untested: float = 4.5  # the threshold where no label can be held out, in median reaches of the pool
    highest: float = -0.7  # threshold: with many labels, a little less reach means nothing
    clearly: float = -0.3  # a rescaled reach. Photos nearer to the threshold still train the classes well
    # A pool is foreign if most labels lie further from their neighbours in it than those do from theirs.
    neighbours: int = 10
    quantile: float = 0.3
    foreign_above: tuple[float, float] = (0.15, 0.2)  # a log ratio, and a further one over the labels' number


STRANGERS = StrangerSettings()


class OpenSet(NamedTuple):
    spares: Spares  # with reaches from 1 down to −1, and the threshold at 0
    held_out: np.ndarray  # (n,): the reach of each label while it was held out, and zero elsewhere
    strangers: np.ndarray  # rows of the pool that clearly fit no class, the least reached first


def is_foreign(data: TrainingData, settings: StrangerSettings = STRANGERS) -> bool:
    """Whether the pool seems to hold none of the classes, by the labels' local outlier factors in it."""
    labels = spread(np.flatnonzero(data.labelled), 200)
    pool = spread(np.flatnonzero(data.labels == UNLABELLED), settings.sample)
    if not len(labels) or len(pool) < settings.least_pool[0] or not data.shots.all():
        return False
    directions, count = unit(data.features[pool]), settings.neighbours
    distances = 1 - unit(data.features[labels]) @ directions.T
    nearest = np.argpartition(distances, count, axis=1)[:, :count]
    met, places = np.unique(nearest, return_inverse=True)
    own = np.partition(1 - directions[met] @ directions.T, count, axis=1)[:, : count + 1].sum(axis=1) / count
    usual = own[places.reshape(nearest.shape)].mean(axis=1).clip(SHORTEST)
    factors = np.take_along_axis(distances, nearest, axis=1).mean(axis=1) / usual
    limit = settings.foreign_above[0] + settings.foreign_above[1] / len(labels)
    return bool(np.quantile(factors, settings.quantile) > np.exp(limit))


def find_open_set(data: TrainingData, seed: int, settings: StrangerSettings = STRANGERS) -> OpenSet | None:
    """Fit the spare means and their threshold. None without a sizeable pool or an example of unknown."""
    pool, (photos, a_class) = np.flatnonzero(data.labels == UNLABELLED), settings.least_pool
    has_pool = len(pool) >= max(photos, a_class * len(data.classes))
    outside = data.labels == OUTSIDE
    if len(data.classes) > settings.most_classes or not (has_pool or outside.any()):
        return None
    least = min(settings.least_sources, data.shots.max(initial=0))
    if not ((labels := with_stand_ins(data, settings.stand_ins, least)) >= 0).any():
        return None
    graph = _Neighbourhood(data.features, labels, settings)
    spares, folds = graph.spares(nothing := np.zeros(len(labels), bool)), make_folds(data, seed)
    tested = graph if data.rehearsal is None else _Neighbourhood(data.rehearsal, labels, settings)
    # Examples of unknown lower the reach near them, which must not lower the threshold everywhere.
    plain = graph.spares(outside) if outside.any() else spares
    threshold = _threshold(
        tested.held_out(folds, outside),
        plain.reach(data.features[spread(pool, settings.sample)]),
        folds,
        settings,
    )
    spares = spares.from_threshold(threshold)
    parts = np.array_split(pool, 1 + len(pool) // settings.sample)
    reached = np.concatenate([spares.reach(data.features[part]) for part in parts])
    strangers = pool[np.argsort(reached, kind="stable")[: np.sum(reached < settings.clearly)]]
    return OpenSet(spares, tested.held_out(folds, nothing, threshold), strangers)


def with_open_set(fitted: Fitted, open_set: OpenSet) -> Fitted:
    """Let the head, and its out-of-fold predictions, call a photo with too little reach unlike any class."""
    held_out, closed = fitted.out_of_fold, fitted.head
    head = OpenSetHead(
        log_prior=closed.log_prior,
        trust=closed.trust,
        closed=closed,
        spares=open_set.spares,
        unlike_below=ood_threshold(held_out.in_distribution) if held_out else -1.0,
        exempt=np.zeros(len(closed.log_prior), bool),
    )
    if held_out and fitted.folds:
        scores = head.combined(held_out.in_distribution, open_set.held_out[fitted.folds.rows])
        held_out = replace(held_out, in_distribution=scores)
    return fitted.with_head(head, held_out)


def with_stand_ins(data: TrainingData, count: int, least: int = 1) -> np.ndarray:
    """(n,): the labels, and the pool's surest guesses for the classes that have too few.

    A class that only its name describes gets `count` of them. A labelled one is filled up to `least`.
    """
    labels, pool = data.labels.copy(), spread(np.flatnonzero(data.labels == UNLABELLED), 10_000)
    named = count if data.texts or data.pseudo_labels else 0
    wanted = np.where(data.shots == 0, named, least - data.shots).clip(0)
    if not (wanted.any() and len(pool)) or len(data.classes) < 2:
        return labels
    probabilities = PrototypeEstimator.default(data).fit(data).probabilities(data.features[pool])
    surest = np.argsort(-probabilities.max(axis=1), kind="stable")
    for label, places in rows_by_class(probabilities.argmax(axis=1), surest).items():
        labels[pool[places[: wanted[label]]]] = label
    return labels


def _threshold(
    held_out: np.ndarray, pool: np.ndarray, folds: Folds | None, settings: StrangerSettings
) -> float:
    """Allow as many false alarms as pay: those that catch more of the `pool` than they cost.

    The root of a label's lost reach is about normal. No more than half of the pool is ever a stranger, since
    labels that were gathered together reach each other too well.
    """
    median = float(np.median(pool)) if len(pool) else 0.0
    if folds is None or (count := len(np.unique(folds.cell[folds.left > 0]))) < 3:
        return min(settings.untested * median, settings.highest)
    roots, rates = (
        np.sqrt(-held_out[folds.rows[folds.left > 0]].clip(max=0)),
        np.linspace(*settings.false_alarms),
    )
    deviations = -stdtrit(count - 1, rates) * np.sqrt(1 + 1 / count)
    thresholds = -np.square(roots.mean() + deviations * roots.std(ddof=1))
    caught = np.searchsorted(np.sort(pool), thresholds) / max(len(pool), 1)
    best = thresholds[np.argmax(caught - settings.price * np.cbrt(folds.shots.mean()) * rates)]
    return min(float(best), median, settings.highest)


class _Neighbourhood:
    """The graph and the clusters of a sample of the photos. No fold changes them."""

    def __init__(self, features: np.ndarray, labels: np.ndarray, settings: StrangerSettings) -> None:
        by_class = rows_by_class(labels, np.flatnonzero(labels >= 0)).values()
        known = [spread(rows, max(2, settings.sample // len(by_class))) for rows in by_class]
        pool, outside = (
            spread(np.flatnonzero(labels == kind), settings.sample) for kind in (UNLABELLED, OUTSIDE)
        )
        self._features, self._rows = features, np.concatenate([*known, pool, outside])
        self._labels, self._centre = labels[self._rows], features[self._rows].mean(axis=0)
        self._directions = unit(features[self._rows] - self._centre)
        self._edges = neighbour_graph(self._directions, REACH)
        # One photo is a noisy mean, which would lose against a class's. So like examples lend to each other.
        examples = self._directions[self._labels == OUTSIDE]
        self._directions[self._labels == OUTSIDE] = unit((examples @ examples.T).clip(0) ** 2 @ examples)
        self._owners = self._labels.copy()
        for kind, count in ((UNLABELLED, len(pool) // REACH.photos_a_spare), (OUTSIDE, len(outside))):
            clusters = small_clusters(
                self._directions[self._labels == kind], min(max(count, 1), REACH.most_spares)
            )
            self._owners[self._labels == kind] = max(self._owners.max(), 0) + 1 + clusters

    def held_out(self, folds: Folds | None, hidden: np.ndarray, threshold: float | None = None) -> np.ndarray:
        """(n,): the reach of each label that can be held out, and zero elsewhere."""
        found = np.zeros(len(hidden), np.float32)
        for fold, unseen in enumerate(folds.hidden if folds and folds.informative else ()):
            assert folds
            rows, spares = folds.rows[(folds.fold == fold) & (folds.left > 0)], self.spares(hidden | unseen)
            found[rows] = (spares.from_threshold(threshold) if threshold else spares).reach(
                self._features[rows]
            )
        return found

    def spares(self, hidden: np.ndarray) -> Spares:
        """Spread all labels but the `hidden` (n,). Those photos still link others, and join no mean."""
        seen = ~hidden[self._rows]
        labels = np.where(seen, self._labels, UNLABELLED)
        reached = reach(self._edges, labels, labels == OUTSIDE, REACH)[seen]
        owners = np.unique(self._owners[seen], return_inverse=True)[1]
        means, sizes = class_means(self._directions[seen], owners, owners.max() + 1)
        reaches = (np.bincount(owners, reached) / sizes).astype(np.float32)
        return Spares(self._centre, unit(means) * np.float32(REACH.logit_scale), reaches)
