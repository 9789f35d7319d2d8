"""Cross-validation by group: which labels each fold holds out, and how much each of them counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from labelwarp.heads.data import UNLABELLED, TrainingData
from labelwarp.rows import rows_by_class
from labelwarp.taxonomy.frequencies import Frequencies


@dataclass(frozen=True)
class FoldSettings:
    """The size of a cross-validation. Its limits bound time and memory; the final fit uses everything."""

    count: int = 4
    count_with_tags: int = 10  # their folds are cheap, and cannot be balanced
    most_labels: int = 10_000
    most_pool: int = 6_000
    least_pool_a_class: int = 3  # which overrides `most_pool`
    most_scores: int = 10_000_000  # held-out labels × classes
    classes_a_stand_in: int = 4  # at most one in this many classes is held out whole

    def pool_size(self, classes: int) -> int:
        return max(self.most_pool, self.least_pool_a_class * classes)


@dataclass(frozen=True, eq=False)
class Folds:
    """The held-out labels of a cross-validation. The first four arrays have one entry a held-out label."""

    rows: np.ndarray
    truth: np.ndarray
    fold: np.ndarray
    cell: np.ndarray  # the labels of one class in one group share a number, and count as one
    hidden: np.ndarray  # (folds, n) bool: what each fold's fit may not see
    shots_left: np.ndarray  # (folds, classes)
    shots: np.ndarray  # (classes,), of the shipped model
    photos_stay: bool = False  # whether a fold's fit sees the photos of its held-out labels, as unlabelled

    @classmethod
    def of(cls, data: TrainingData, rows: np.ndarray, fold: np.ndarray, hidden: np.ndarray) -> Self:
        """Hold out the labels `rows`. `fold` (n,) has the fold of each."""
        truth = data.labels[rows]
        cell = np.unique(data.group_numbers[rows] * len(data.classes) + truth, return_inverse=True)[1]
        left = np.stack([data.ignoring(each | (fold == number)).shots for number, each in enumerate(hidden)])
        return cls(rows, truth, fold[rows], cell, hidden, left, data.shots)

    def training_data(self, data: TrainingData, fold: int) -> TrainingData:
        """What one fold's fit may see of `data`."""
        seen = data.ignoring(self.hidden[fold])
        if self.photos_stay:
            seen.labels[self.rows[self.fold == fold]] = UNLABELLED
        return seen

    @cached_property
    def left(self) -> np.ndarray:
        """How many labels its class still has where it is held out."""
        return self.shots_left[self.fold, self.truth]

    @property
    def informative(self) -> bool:
        """Whether some held-out label leaves its class another. If not, no fold resembles the final fit."""
        return bool(self.left.any())

    @cached_property
    def weights(self) -> np.ndarray:
        """Each held-out label's weight. They sum to one, and every class gets nearly the same.

        Labels that leave their class empty stand for the classes that really are, and weigh as those do.
        """
        weights = self.by_cell / (self.cells_per_class[self.truth] + 1)
        if self.informative:
            empty, orphans = np.mean(self.shots == 0), self.left == 0
            weights *= np.where(
                orphans, empty / max(weights[orphans].sum(), 1e-12), (1 - empty) / weights[~orphans].sum()
            )
        return weights / weights.sum()

    @cached_property
    def cells_per_class(self) -> np.ndarray:
        return np.bincount(self.truth, self.by_cell, len(self.shots)).round()

    def traffic_weights(self, frequencies: Frequencies | None) -> np.ndarray:
        """As `weights`, for photos that come with these `frequencies`, if there are any."""
        if frequencies is None:
            return self.weights
        weights = self.weights * frequencies.by_class[self.truth]
        return weights / weights.sum()

    def independent(self, weights: np.ndarray) -> float:
        """How many independent labels of equal weight these are worth."""
        return float(1 / np.square(np.bincount(self.cell, weights)).sum())

    def class_means(self, values: np.ndarray) -> np.ndarray:
        """(classes,): the mean over each class's cells, and 0 where it has none."""
        return np.bincount(self.truth, values * self.by_cell, len(self.shots)) / self.cells_per_class.clip(1)

    @cached_property
    def by_cell(self) -> np.ndarray:
        """Each held-out label's share of its cell."""
        return 1 / np.bincount(self.cell)[self.cell]


def make_folds(data: TrainingData, seed: int, settings: FoldSettings = FoldSettings()) -> Folds | None:
    """Deal the fair labels into folds by group. None if they form fewer than two groups."""
    generator, labels, classes = np.random.default_rng(seed), data.labels, len(data.classes)
    groups, count = data.group_numbers, settings.count if data.tags is None else settings.count_with_tags
    spare = _spare_rows(data, generator, settings)
    rows = np.flatnonzero(data.fair & ~spare)
    if data.fair.sum() == data.labelled.sum():
        groups = _with_stand_ins(groups, labels, rows, classes, generator, settings)
    if len(np.unique(groups[rows])) < 2:
        return None
    fold = deal_groups(groups, labels, rows, count, generator)[groups]
    hidden = (fold == np.arange(fold.max() + 1)[:, None]) | spare
    rows = np.sort(generator.permutation(rows)[: settings.most_scores // classes])
    return Folds.of(data, rows, fold, hidden)


def kept_for_testing(data: TrainingData, parts: int, generator: np.random.Generator) -> np.ndarray:
    """(n,) bool: the groups of one in `parts` fair labels, to keep out of tuning. Each class keeps one."""
    labels, groups = data.labels, data.group_numbers
    kept = deal_groups(groups, labels, np.flatnonzero(data.fair), parts, generator)[groups] == 1
    emptied = np.flatnonzero((data.ignoring(kept).shots == 0) & (data.shots > 0))
    return kept & ~np.isin(groups, groups[np.isin(labels, emptied)])


def deal_groups(
    groups: np.ndarray, labels: np.ndarray, rows: np.ndarray, folds: int, generator: np.random.Generator
) -> np.ndarray:
    """Give each group with one of `rows` a fold, spreading each class evenly. Other groups get −1."""
    members, fold_of_group = rows_by_class(groups, rows), np.full(groups.max() + 1, -1)
    taken = np.zeros((folds, labels[rows].max(initial=0) + 1), np.int64)
    sizes = np.zeros(folds, np.int64)
    for group in sorted(generator.permutation(list(members)), key=lambda group: -len(members[group])):
        classes = labels[members[group]]
        fold_of_group[group] = fold = np.lexsort((sizes, taken[:, classes].sum(axis=1)))[0]
        np.add.at(taken[fold], classes, 1)
        sizes[fold] += len(classes)
    return fold_of_group


def _with_stand_ins(
    groups: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    classes: int,
    generator: np.random.Generator,
    settings: FoldSettings,
) -> np.ndarray:
    """Join the groups of a few classes, so that they are held out whole and stand in for unlabelled classes.

    A class of one group is already held out whole. A class that shares a group with another is left alone.
    """
    cells = np.unique(np.c_[groups[rows], labels[rows]], axis=0)
    sizes = np.bincount(cells[:, 1], minlength=classes)
    wanted = min(np.sum(sizes == 0), np.count_nonzero(sizes) // settings.classes_a_stand_in) - np.sum(
        sizes == 1
    )
    if wanted <= 0:
        return groups
    shared = cells[np.bincount(cells[:, 0])[cells[:, 0]] > 1, 1]
    joined = np.arange(groups.max() + 1)
    for label in generator.permutation(np.setdiff1d(np.flatnonzero(sizes > 1), shared))[:wanted]:
        own = cells[cells[:, 1] == label, 0]
        joined[own] = own[0]
    return joined[groups]


def _spare_rows(data: TrainingData, generator: np.random.Generator, settings: FoldSettings) -> np.ndarray:
    """(n,) bool: what a large data set leaves out of every fold. Rare classes keep all their labels."""
    spare, classes = np.zeros(len(data.labels), bool), len(data.classes)
    spare[generator.permutation(np.flatnonzero(data.pool))[settings.pool_size(classes) :]] = True
    if data.labelled.sum() > settings.most_labels:
        fair = data.fair
        for rows in rows_by_class(data.labels, np.flatnonzero(data.labelled)).values():
            rows = generator.permutation(rows)
            fair_first = rows[np.argsort(~fair[rows], kind="stable")]
            spare[
                fair_first[
                    max(settings.most_labels // (classes if data.tags is None else 1), 2 * settings.count) :
                ]
            ] = True
    return spare
