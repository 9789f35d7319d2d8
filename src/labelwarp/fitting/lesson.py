"""What the full model teaches a small encoder, and which labels stay out of it to test the result."""

from typing import NamedTuple

import numpy as np

from labelwarp.fitting.evidence import Evidence
from labelwarp.fitting.folds import deal_groups
from labelwarp.fitting.prior import class_prior
from labelwarp.fitting.training import Training
from labelwarp.rows import rows_by_class

_MOST_IMAGES = 5000  # whose tokens take 1 GB
# Tuning forgets what its images do not show, so they must show most classes.
_ENOUGH_IMAGES, _ENOUGH_CLASSES = 4, 0.75
_ENOUGH_TO_TEST = 80


class Lesson(NamedTuple):
    rows: np.ndarray  # (m,): the images to tune on
    classes: np.ndarray  # (m,): each one's label, or the full model's guess
    spent: np.ndarray  # (n,) bool: the labels that shaped the lesson, and so test nothing


def plan_lesson(evidence: Evidence, seed: int) -> Lesson | None:
    """None if the images are too few, or too one-sided, to tune on."""
    generator = np.random.default_rng(seed)
    seen = evidence.ignoring(_kept_for_testing(evidence, generator))
    classes = np.where(seen.labelled, seen.labels, -1)
    if found := Training(seen, class_prior(seen)).sort_pool("symmetric"):
        classes[seen.pool] = found.likeliest
    rows = _in_turns(classes, generator)[:_MOST_IMAGES]
    shown = np.bincount(classes[rows], minlength=len(evidence.classes)) >= _ENOUGH_IMAGES
    return Lesson(rows, classes[rows], seen.labelled) if shown.mean() >= _ENOUGH_CLASSES else None


def _kept_for_testing(evidence: Evidence, generator: np.random.Generator) -> np.ndarray:
    """(n,) bool: a quarter of the labels, or up to half of few, by whole groups. Each class keeps one."""
    labels, rows = evidence.labels, np.flatnonzero(evidence.fair)
    groups = evidence.group_numbers
    parts = min(max(len(rows) // _ENOUGH_TO_TEST, 2), 4)
    kept = deal_groups(groups, labels, rows, parts, generator)[groups] == 1
    emptied = np.flatnonzero((evidence.ignoring(kept).shots == 0) & (evidence.shots > 0))
    return kept & ~np.isin(groups, groups[np.isin(labels, emptied)])


def _in_turns(classes: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """The rows that have a class: one of each class, then a second of each, and so on."""
    rows, turns = np.flatnonzero(classes >= 0), np.zeros(len(classes), np.int64)
    for members in rows_by_class(classes, rows).values():
        turns[members] = generator.permutation(len(members))
    return rows[np.argsort(turns[rows], kind="stable")]
