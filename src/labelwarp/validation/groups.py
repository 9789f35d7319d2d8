"""Groups and near-duplicates: photos of one moment, which flatter a test if they stand on both sides."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from labelwarp.heads.data import IGNORED, TrainingData
from labelwarp.rows import chunks, row_dots, rows_by_class, spread, unit

_SAMPLE = 1000
_ROUNDING = 1e-5


@dataclass(frozen=True)
class GroupSettings:
    """When two images are near-duplicates. Distances are squared, between features of length one."""

    of_all: float = 0.12  # they are closer than this share of the median distance between any two images
    of_one_class: float = 0.45  # and than this share of the median within a class
    tiny: float = 0.1  # or else than this times the first median's square: a class may be one burst
    reported: float = 0.5  # the share of that limit within which a pair is plainly one scene
    neighbourhoods: int = 4  # that `with_neighbours` leaves in a class, at least
    # Two shots of one object have layouts with this cosine, and this much more than each has with its
    # `crowd`-th nearest: in some classes, all photos are laid out alike.
    repeated: float = 0.4
    above_crowd: float = 0.25
    crowd: int = 12


class Layouts(NamedTuple):
    """Sketches of what lies where in some of the photos."""

    rows: np.ndarray  # (m,)
    sketches: np.ndarray  # (m, k)


class Pairs(NamedTuple):
    first: np.ndarray  # (pairs,): rows
    second: np.ndarray
    distances: np.ndarray  # squared, between features of length one


class Duplicates(NamedTuple):
    across_classes: Pairs
    across_splits: Pairs  # a test image, and one that the model was fitted on
    grouped: int  # labels that add no group to their class


def duplicate_limit(features: np.ndarray, labels: np.ndarray, settings: GroupSettings) -> float:
    """The squared distance below which two images are near-duplicates. A negative label is none."""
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
    for_class = max(settings.of_one_class * within, settings.tiny * anywhere**2)
    return float(max(min(settings.of_all * anywhere, for_class), _ROUNDING))


def nearest(
    features: np.ndarray, rows: np.ndarray, among: np.ndarray, limit: float, labels: np.ndarray | None = None
) -> Pairs:
    """Pair each of `rows` with its nearest of `among`, if within `limit`. With `labels`, of another label."""
    others, distances = np.zeros(len(rows), np.int64), np.full(len(rows), np.inf)
    targets = unit(features[among])
    for part in chunks(len(rows) if len(among) else 0, len(among)):
        cosines = unit(features[rows[part]]) @ targets.T
        if labels is not None:
            cosines[labels[rows[part], None] == labels[among]] = -np.inf
        others[part], distances[part] = among[cosines.argmax(axis=1)], 2 - 2 * cosines.max(axis=1)
    near = distances < limit
    return Pairs(rows[near], others[near], distances[near])


def repeated_shots(data: TrainingData, layouts: Layouts, settings: GroupSettings) -> tuple[np.ndarray, ...]:
    """Pair photos of one object, which features miss if the light differs. Return the pairs' two rows.

    A labelled photo is paired within its class, and one of the pool with the labelled photo most like it.
    """
    rows, sketches = (each[data.labels[layouts.rows] != IGNORED] for each in layouts)
    known = np.flatnonzero(data.labelled[rows])
    if not len(known) or (crowd := min(settings.crowd, len(rows) // 2)) < 2:
        return rows[:0], rows[:0]
    directions, labels, pairs = unit(sketches - sketches.mean(axis=0)), data.labels[rows], []
    pool = data.pool[rows]
    for part in chunks(len(rows), len(known)):
        cosines = directions[part] @ directions[known].T
        may_join = np.where(
            pool[part, None],
            cosines == cosines.max(axis=1, keepdims=True),
            labels[part, None] == labels[known],
        )
        first, second = np.nonzero(may_join & (cosines > settings.repeated))
        pairs.append(np.c_[first + part.start, known[second]][first + part.start != known[second]])
    first, second = np.concatenate(pairs).T
    paired, usual = np.union1d(first, second), np.zeros(len(rows))
    for some in (paired[part] for part in chunks(len(paired), len(rows))):
        usual[some] = np.partition(directions[some] @ directions.T, -crowd - 1, axis=1)[:, -crowd - 1]
    parts = chunks(len(first), directions.shape[1])
    cosines = np.r_[[], *(row_dots(directions[first[part]], directions[second[part]]) for part in parts)]
    clear = cosines - (usual[first] + usual[second]) / 2 > settings.above_crowd
    return rows[first[clear]], rows[second[clear]]


def with_groups(
    data: TrainingData,
    given: np.ndarray,
    layouts: Layouts | None = None,
    settings: GroupSettings = GroupSettings(),
) -> TrainingData:
    """Find the groups to hold out together. `given` (n,) numbers the user's own, and is −1 for none.

    Near-duplicates and repeated shots of one class join. An image without a class joins a labelled one.
    """
    features, labels = data.features, np.where(data.labelled, data.labels, -1)
    limit, labelled = duplicate_limit(features, labels, settings), np.flatnonzero(data.labelled)
    links: list[tuple[np.ndarray, ...]] = []
    for rows in rows_by_class(labels, labelled).values():
        directions = unit(features[rows])
        for part in chunks(len(rows), len(rows)):
            first, second = np.nonzero(2 - 2 * directions[part] @ directions.T < limit)
            links.append((rows[part][first], rows[second]))
    free = data.pool & (given < 0)
    if layouts:
        first, second = repeated_shots(data, layouts, settings)
        links.append((first[taken := (free | data.labelled)[first]], second[taken]))
        free[first] = False  # so that it links no two labels
    links.append(nearest(features, np.flatnonzero(free), labelled, limit)[:2])
    grouped = np.flatnonzero(given >= 0)
    links.append((grouped, len(labels) + given[grouped]))
    first, second = map(np.concatenate, zip(*links, strict=True))
    size = len(labels) + given.max(initial=-1) + 1
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    return replace(
        data, groups=connected_components(graph, directed=False)[1][: len(labels)].astype(np.int64)
    )


def with_neighbours(data: TrainingData, settings: GroupSettings = GroupSettings()) -> TrainingData:
    """The pool's images join the group of their nearest label, however far it is.

    Where labels are few, some of the pool stands in for more, so that no label takes a whole class along.
    """
    labelled, pool = np.flatnonzero(data.labelled), np.flatnonzero(data.pool)
    groups = data.group_numbers.copy()
    free = pool[~np.isin(groups[pool], groups[labelled])]
    stand_ins = spread(free, max(settings.neighbourhoods * len(data.classes) - len(labelled), 0))
    rows, others, _ = nearest(data.features, free, np.r_[labelled, stand_ins], np.inf)
    joining = data.labelled[others]
    groups[rows[joining]] = groups[others[joining]]
    return replace(data, groups=groups)


def find_duplicates(
    data: TrainingData, test_rows: np.ndarray, settings: GroupSettings = GroupSettings()
) -> Duplicates:
    """Find the near-duplicates that the report shows: across classes, and across the test split."""
    features, labels = data.features, np.where(data.labelled, data.labels, -1)
    limit, labelled = (
        settings.reported * duplicate_limit(features, labels, settings),
        np.flatnonzero(data.labelled),
    )
    rivals = nearest(features, labelled, labelled, settings.reported * limit, labels)
    _, once = np.unique(np.sort(rivals[:2], axis=0), axis=1, return_index=True)
    groups = data.group_numbers[labelled]
    return Duplicates(
        across_classes=Pairs(*(column[once] for column in rivals)),
        across_splits=nearest(features, test_rows, np.flatnonzero(data.labels != IGNORED), limit),
        grouped=len(labelled) - len(np.unique(np.c_[groups, labels[labelled]], axis=0)),
    )
