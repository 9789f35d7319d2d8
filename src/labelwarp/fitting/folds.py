"""Cross-validation by group: which labels each fold holds out, and how much each of them counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelwarp.fitting.evidence import Evidence
from labelwarp.rows import rows_by_class

FOLDS = 4
# These bound the time and the memory of a cross-validation. The shipped model is fitted on everything.
_MOST_LABELS, _MOST_POOL, _MOST_SCORES = 10_000, 6_000, 10_000_000


@dataclass(frozen=True, eq=False)
class Folds:
    """`rows`, `truth`, `fold` and `cell` have one entry a held-out label."""

    rows: np.ndarray
    truth: np.ndarray
    fold: np.ndarray
    cell: np.ndarray  # the labels of one class in one group share a number, and count as one
    hidden: np.ndarray  # (folds, n) bool: what each fold's fit may not see
    shots_left: np.ndarray  # (folds, classes)
    shots: np.ndarray  # (classes,), of the shipped model

    @cached_property
    def left(self) -> np.ndarray:
        """How many labels its class still has where it is held out."""
        return self.shots_left[self.fold, self.truth]

    @property
    def informative(self) -> bool:
        """A class's only label, held out, tests a class without labels: not the model that ships."""
        return bool(self.left.any())

    @cached_property
    def weights(self) -> np.ndarray:
        """They sum to one, and are nearly equal by class.

        Labels that leave their class empty stand for the classes that really are, and weigh as those do.
        """
        weights = self._by_cell / (self.cells_per_class[self.truth] + 1)
        if self.informative:
            empty, orphans = np.mean(self.shots == 0), self.left == 0
            weights *= np.where(
                orphans, empty / max(weights[orphans].sum(), 1e-12), (1 - empty) / weights[~orphans].sum()
            )
        return weights / weights.sum()

    @cached_property
    def cells_per_class(self) -> np.ndarray:
        return np.bincount(self.truth, self._by_cell, len(self.shots)).round()

    def traffic_weights(self, shares: np.ndarray) -> np.ndarray:
        """As `weights`, for photos that come with the classes' `shares` (classes,)."""
        weights = self.weights * shares[self.truth]
        return weights / weights.sum()

    def independent(self, weights: np.ndarray) -> float:
        """How many independent labels of equal weight these are worth."""
        return float(1 / np.square(np.bincount(self.cell, weights)).sum())

    def class_means(self, values: np.ndarray) -> np.ndarray:
        """(classes,): the mean over each class's cells, and 0 where it has none."""
        return np.bincount(self.truth, values * self._by_cell, len(self.shots)) / self.cells_per_class.clip(1)

    @cached_property
    def _by_cell(self) -> np.ndarray:
        return 1 / np.bincount(self.cell)[self.cell]


def make_folds(evidence: Evidence, seed: int) -> Folds | None:
    """None if the labels that may be held out form fewer than two groups."""
    generator, labels, classes = np.random.default_rng(seed), evidence.labels, len(evidence.classes)
    cells = groups = evidence.group_numbers
    spare = _spare_rows(evidence, generator)
    rows = np.flatnonzero(evidence.fair & ~spare)
    if evidence.fair.sum() == evidence.labelled.sum():
        groups = _with_stand_ins(groups, labels, rows, classes, generator)
    if len(np.unique(groups[rows])) < 2:
        return None
    fold = deal_groups(groups, labels, rows, FOLDS, generator)[groups]
    hidden = (fold == np.arange(fold.max() + 1)[:, None]) | spare
    rows = np.sort(generator.permutation(rows)[: _MOST_SCORES // classes])
    return Folds(
        rows=rows,
        truth=labels[rows],
        fold=fold[rows],
        cell=np.unique(cells[rows] * classes + labels[rows], return_inverse=True)[1],
        hidden=hidden,
        shots_left=np.stack([evidence.ignoring(each).shots for each in hidden]),
        shots=evidence.shots,
    )


def deal_groups(
    groups: np.ndarray, labels: np.ndarray, rows: np.ndarray, folds: int, generator: np.random.Generator
) -> np.ndarray:
    """The fold of each group that has one of `rows`, and −1 for the others. Each class is spread evenly."""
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
    groups: np.ndarray, labels: np.ndarray, rows: np.ndarray, classes: int, generator: np.random.Generator
) -> np.ndarray:
    """Classes without a label cannot be tested, so a few others are held out whole in their place.

    Classes of one group already are. The groups of a stand-in become one, unless they hold other classes too.
    """
    cells = np.unique(np.c_[groups[rows], labels[rows]], axis=0)
    sizes = np.bincount(cells[:, 1], minlength=classes)
    wanted = min(np.sum(sizes == 0), np.count_nonzero(sizes) // 4) - np.sum(sizes == 1)
    if wanted <= 0:
        return groups
    shared = cells[np.bincount(cells[:, 0])[cells[:, 0]] > 1, 1]
    joined = np.arange(groups.max() + 1)
    for label in generator.permutation(np.setdiff1d(np.flatnonzero(sizes > 1), shared))[:wanted]:
        own = cells[cells[:, 1] == label, 0]
        joined[own] = own[0]
    return joined[groups]


def _spare_rows(evidence: Evidence, generator: np.random.Generator) -> np.ndarray:
    """(n,) bool: what a large data set leaves out of every fold. Rare classes keep all their labels."""
    spare, classes = np.zeros(len(evidence.labels), bool), len(evidence.classes)
    spare[generator.permutation(np.flatnonzero(evidence.pool))[max(_MOST_POOL, 3 * classes) :]] = True
    if evidence.labelled.sum() > _MOST_LABELS:
        fair = evidence.fair
        for rows in rows_by_class(evidence.labels, np.flatnonzero(evidence.labelled)).values():
            rows = generator.permutation(rows)
            fair_first = rows[np.argsort(~fair[rows], kind="stable")]
            spare[fair_first[max(_MOST_LABELS // classes, 2 * FOLDS) :]] = True
    return spare
