"""Groups of unlabelled photos that may be a new class: those that a spare mean explains best."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelwarp.heads.spares import fit_spares
from labelwarp.rows import chunks, row_dots, rows_by_class, unit


@dataclass(frozen=True)
class DiscoverySettings:
    """The statistical constants of the groups."""

    spares: tuple[int, int] = (10, 100)  # one for each class, within these bounds
    photos_a_spare: int = 6  # at least, in a small pool
    sample: int = 3000  # of the pool, that the means are fitted on
    smallest: int = 3  # group
    new_above: float = 0.15  # the novelty from which a group is called possibly new


class Cluster(NamedTuple):
    rows: np.ndarray  # the most typical first
    nearest: int | None  # the class, if any is known
    possibly_new: bool


def find_clusters(
    features: np.ndarray,
    labels: np.ndarray,
    pool: np.ndarray,
    settings: DiscoverySettings = DiscoverySettings(),
) -> list[Cluster]:
    """Cluster the rows `pool`, which are in random order. The likeliest new class comes first.

    `labels` (n,) has the class of each row that stands for one, and is negative elsewhere.
    """
    labelled, sample = np.flatnonzero(labels >= 0), pool[: settings.sample]
    if len(pool) < settings.smallest:
        return []
    classes, numbers = np.unique(labels[labelled], return_inverse=True)
    centre = features[np.r_[labelled, sample]].mean(axis=0)
    count = min(np.clip(len(classes), *settings.spares), 1 + len(pool) // settings.photos_a_spare)
    directions = unit(features[labelled] - centre)
    known, spares = fit_spares(directions, numbers, unit(features[sample] - centre), count)
    means = np.vstack([known, spares])
    owners, leads = np.empty(len(pool), np.int64), np.empty(len(pool))
    for part in chunks(len(pool), max(means.shape)):
        cosines = unit(features[pool[part]] - centre) @ means.T
        owners[part] = cosines.argmax(axis=1)
        leads[part] = cosines.max(axis=1) - cosines[:, : len(known)].max(axis=1, initial=0)
    ranked = []
    for owner, places in rows_by_class(owners, np.argsort(-leads, kind="stable")).items():
        if owner >= len(known) and len(places) >= settings.smallest:
            apart = novelty(unit(features[pool[np.sort(places)[: settings.sample]]] - centre), directions)
            nearest = int(classes[(known @ means[owner]).argmax()]) if len(known) else None
            is_new = nearest is None or apart > settings.new_above
            ranked.append(((is_new, apart * np.log(len(places))), Cluster(pool[places], nearest, is_new)))
    return [cluster for _, cluster in sorted(ranked, key=lambda each: each[0], reverse=True)]


def novelty(members: np.ndarray, labelled: np.ndarray) -> float:
    """How much closer a group's `members` lie to its mean than the nearest of `labelled` does, in cosines.

    Each member is left out of the mean that it is compared with, or every small group would seem tight.
    """
    total = members.sum(axis=0)
    return float(row_dots(members, unit(total - members)).mean() - (labelled @ unit(total)).max(initial=0))
