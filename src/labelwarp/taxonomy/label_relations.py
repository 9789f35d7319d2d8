"""The relations between the labels of one image, and probabilities and decisions that obey them.

Only declared exclusions count here: siblings may hold together.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from labelwarp.taxonomy.classes import Classes

NOT_KNOWN = -1
ROOM = np.float32(1 + 1e-6)  # so that rounding cannot lift two exclusive probabilities above a sum of one


def largest(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(n, labels), (labels, labels) bool -> (n, labels): the largest that each row of `among` marks, or 0."""
    return np.stack([values[:, marked].max(axis=1, initial=0) for marked in among], axis=1)


@dataclass(frozen=True, eq=False)
class LabelRelations:
    below: np.ndarray  # (labels, labels) bool: whether the column's label implies the row's, or is it
    excludes: np.ndarray  # likewise, symmetric. What lies below two exclusive labels is exclusive too

    @classmethod
    def of(cls, classes: Classes) -> Self:
        below, excludes = np.zeros((2, len(classes), len(classes)), bool)
        for row, node in enumerate(classes.nodes):
            below[row, classes.below[node]] = True
        for pair in classes.taxonomy.declared("exclusions"):
            excludes[np.ix_(*(classes.below.get(node, []) for node in pair))] = True
        return cls(below, excludes | excludes.T)

    @classmethod
    def from_pairs(cls, count: int, below: list[list[int]], excludes: list[list[int]]) -> Self:
        """Read what `pairs` gave."""
        masks = np.eye(count, dtype=bool), np.zeros((count, count), bool)
        for mask, rows in zip(masks, (below, excludes), strict=True):
            for row, columns in enumerate(rows):
                mask[row, columns] = True
        return cls(*masks)

    def pairs(self) -> dict[str, list[list[int]]]:
        """For JSON: the other labels below each, and those that it excludes."""
        masks = {"below": self.below & ~np.eye(len(self.below), dtype=bool), "excludes": self.excludes}
        return {name: [np.flatnonzero(row).tolist() for row in mask] for name, mask in masks.items()}

    @property
    def is_empty(self) -> bool:
        return self.below.sum() == len(self.below) and not self.excludes.any()

    def probabilities(self, free: np.ndarray) -> np.ndarray:
        """Make probabilities (n, labels) at least those below them, and exclusive ones add up to 1 at most.

        Raising parents and lowering children would each do the first, so their mean is taken. Dividing by a
        rival's sum keeps that order, since a child has all of its parent's rivals.
        """
        if self.is_empty:
            return free
        ordered = (largest(free, self.below) + (1 - largest(1 - free, self.below.T))) / 2
        return largest(
            ordered / np.maximum(1, (ordered + largest(ordered, self.excludes)) * ROOM), self.below
        )

    def decisions(self, probabilities: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """(n, labels) bool: those that reach their threshold, and what they imply. The clearer rival wins."""
        leads = largest(probabilities / thresholds, self.below)
        return (leads >= 1) & (leads > largest(leads, self.excludes))

    def violations(self, probabilities: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """(n,) bool: the images whose probabilities or decisions break a relation."""
        broken = (
            (largest(each, self.below) > each) | (each + largest(each, self.excludes) > 1)
            for each in (probabilities, decisions.astype(np.int8))
        )
        return np.any(list(broken), axis=(0, 2))

    def completed(self, tags: np.ndarray, stated: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fill in what `tags` (n, labels) imply. Also mark the rows (n,) in which exclusive labels meet.

        A group that is not `stated` (labels,) is absent if all below it are.
        """
        yes = largest(tags == 1, self.below).astype(bool)
        rivalled = largest(yes, self.excludes).astype(bool)
        others = self.below & ~np.eye(len(stated), dtype=bool)
        no = largest((tags == 0) & ~yes, self.below.T).astype(bool) | rivalled
        leaves = others & ~others.any(axis=1)
        no |= ~stated & others.any(axis=1) & ~largest(~no, leaves).astype(bool)
        completed = np.select([yes & rivalled, yes, no], [NOT_KNOWN, 1, 0], NOT_KNOWN)
        return completed.astype(np.int8), (yes & rivalled).any(axis=1)
