"""Near-duplicates: photos of one moment, which would flatter a test if they stood on both sides of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from labelwarp.fitting.evidence import IGNORED, Evidence
from labelwarp.fitting.vectors import chunks, unit
from labelwarp.rows import rows_by_class, spread

# Of the median squared distance between any two images, and between two images of one class.
_OF_ALL, _OF_ONE_CLASS = 0.12, 0.45
_SAMPLE = 1000
_ROUNDING = 1e-5
_NEIGHBOURHOODS = 4  # in a class, at least


class Pairs(NamedTuple):
    first: np.ndarray  # (pairs,): rows
    second: np.ndarray
    distances: np.ndarray  # squared, between features of length one


class Duplicates(NamedTuple):
    across_classes: Pairs
    across_splits: Pairs  # a test image, and one that the model was fitted on
    grouped: int  # labels that add no group to their class


def duplicate_limit(features: np.ndarray, labels: np.ndarray) -> float:
    """The squared distance below which two images are near-duplicates. A negative label is none.

    It is small beside the distance between any two images. It is also small beside that within a class,
    unless it is tiny outright: a class may be nothing but one burst.
    """
    rows = np.argsort(labels, kind="stable")
    rows = rows[labels[rows] >= 0] if np.sum(labels >= 0) > 1 else rows
    rows = rows[(np.arange(len(rows)) // 4) % (1 + len(rows) // _SAMPLE) == 0]  # runs of four hold pairs
    first, second = np.triu_indices(len(rows), 1)
    if not len(first):
        return _ROUNDING
    directions, labels = unit(features[rows]), labels[rows]
    distances = 2 - 2 * (directions @ directions.T)[first, second]
    anywhere, one_class = np.median(distances), (labels[first] == labels[second]) & (labels[first] >= 0)
    within = np.median(distances[one_class]) if one_class.any() else anywhere
    return float(max(min(_OF_ALL * anywhere, max(_OF_ONE_CLASS * within, 0.1 * anywhere**2)), _ROUNDING))


def nearest(
    features: np.ndarray, rows: np.ndarray, among: np.ndarray, limit: float, labels: np.ndarray | None = None
) -> Pairs:
    """Each of `rows` with its nearest of `among`, if within `limit`. With `labels`, of another label."""
    others, distances = np.zeros(len(rows), np.int64), np.full(len(rows), np.inf)
    targets = unit(features[among])
    for part in chunks(len(rows) if len(among) else 0, len(among)):
        cosines = unit(features[rows[part]]) @ targets.T
        if labels is not None:
            cosines[labels[rows[part], None] == labels[among]] = -np.inf
        others[part], distances[part] = among[cosines.argmax(axis=1)], 2 - 2 * cosines.max(axis=1)
    near = distances < limit
    return Pairs(rows[near], others[near], distances[near])


def with_groups(evidence: Evidence, given: np.ndarray) -> Evidence:
    """`given` (n,) numbers the user's own groups, and is −1 for none.

    Near-duplicates of one class join. An image without a class joins a labelled one, and links no two.
    """
    features, labels = evidence.features, np.where(evidence.labelled, evidence.labels, -1)
    limit, labelled = duplicate_limit(features, labels), np.flatnonzero(evidence.labelled)
    links: list[tuple[np.ndarray, ...]] = []
    for rows in rows_by_class(labels, labelled).values():
        directions = unit(features[rows])
        for part in chunks(len(rows), len(rows)):
            first, second = np.nonzero(2 - 2 * directions[part] @ directions.T < limit)
            links.append((rows[part][first], rows[second]))
    links.append(
        nearest(
            features,
            np.flatnonzero((labels < 0) & (given < 0) & (evidence.labels != IGNORED)),
            labelled,
            limit,
        )[:2]
    )
    grouped = np.flatnonzero(given >= 0)
    links.append((grouped, len(labels) + given[grouped]))
    first, second = map(np.concatenate, zip(*links, strict=True))
    size = len(labels) + given.max(initial=-1) + 1
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    return replace(
        evidence, groups=connected_components(graph, directed=False)[1][: len(labels)].astype(np.int64)
    )


def with_neighbours(evidence: Evidence) -> Evidence:
    """The pool's images join the group of their nearest label, however far it is.

    Where labels are few, some of the pool stands in for more, so that no label takes a whole class along.
    """
    labelled, pool = np.flatnonzero(evidence.labelled), np.flatnonzero(evidence.pool)
    groups = evidence.group_numbers.copy()
    free = pool[~np.isin(groups[pool], groups[labelled])]
    stand_ins = spread(free, max(_NEIGHBOURHOODS * len(evidence.classes) - len(labelled), 0))
    rows, others, _ = nearest(evidence.features, free, np.r_[labelled, stand_ins], np.inf)
    joining = evidence.labelled[others]
    groups[rows[joining]] = groups[others[joining]]
    return replace(evidence, groups=groups)


def find_duplicates(evidence: Evidence, test_rows: np.ndarray) -> Duplicates:
    """Within half the limit, so that nearly every pair is plainly one scene."""
    features, labels = evidence.features, np.where(evidence.labelled, evidence.labels, -1)
    limit, labelled = duplicate_limit(features, labels) / 2, np.flatnonzero(evidence.labelled)
    rivals = nearest(features, labelled, labelled, limit / 2, labels)
    _, once = np.unique(np.sort(rivals[:2], axis=0), axis=1, return_index=True)
    groups = evidence.group_numbers[labelled]
    return Duplicates(
        across_classes=Pairs(*(column[once] for column in rivals)),
        across_splits=nearest(features, test_rows, np.flatnonzero(evidence.labels != IGNORED), limit),
        grouped=len(labelled) - len(np.unique(np.c_[groups, labels[labelled]], axis=0)),
    )
