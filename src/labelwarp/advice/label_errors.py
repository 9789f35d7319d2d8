"""Labels that look wrong: each is judged by a model that was fitted without it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, logsumexp

from labelwarp.heads.data import UNLABELLED, TrainingData
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.rows import chunks
from labelwarp.validation.cross_validation import CrossValidation
from labelwarp.validation.folds import Folds, FoldSettings, deal_groups


class Verdicts(NamedTuple):
    """One entry a label that could be judged, the most doubtful first."""

    rows: np.ndarray
    rivals: np.ndarray  # the likeliest class that the label does not allow
    of_label: np.ndarray  # log-probabilities
    of_rival: np.ndarray


def judge_labels(
    data: TrainingData, seed: int = 0, settings: FoldSettings = FoldSettings(count=8)
) -> Verdicts:
    """Score every label, coarse and picked ones too, by a head that saw its photo as unlabelled.

    Without names, a class's only label cannot be judged: nothing else says what the class looks like.
    """
    rows = np.flatnonzero(data.labels >= 0)
    parts = [Verdicts(*[rows[:0]] * 4)]
    if not len(rows):
        return parts[0]
    folds = _every_label(data, rows, seed, settings)
    for fold, head in enumerate(CrossValidation(data, folds).heads(PrototypeEstimator.default(data))):
        held, is_known = (
            rows[folds.fold == fold],
            (folds.shots_left[fold] > 0) | bool(head.trust.get("names")),
        )
        for part in (held[part] for part in chunks(len(held), len(data.classes))):
            allowed = _allowed(data, data.labels[part])
            scores = log_softmax(head.logits(data.features[part]), axis=1)
            others = np.where(allowed | ~is_known, -np.inf, scores)
            columns = part, others.argmax(axis=1), logsumexp(scores, axis=1, b=allowed), others.max(axis=1)
            can_tell = (allowed & is_known).any(axis=1) & np.isfinite(columns[-1])
            parts.append(Verdicts(*(column[can_tell] for column in columns)))
    joined = Verdicts(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.argsort(joined.of_label - joined.of_rival, kind="stable")
    return Verdicts(*(column[order] for column in joined))


def _every_label(data: TrainingData, rows: np.ndarray, seed: int, settings: FoldSettings) -> Folds:
    generator, groups = np.random.default_rng(seed), data.group_numbers
    fold = deal_groups(groups, data.labels, rows, settings.count, generator)[groups]
    hidden = np.zeros((fold.max() + 1, len(fold)), bool)
    pool = generator.permutation(np.flatnonzero(data.labels == UNLABELLED))
    hidden[:, pool[settings.pool_size(len(data.classes)) :]] = True
    return replace(Folds.of(data, rows, fold, hidden), photos_stay=True)


def _allowed(data: TrainingData, labels: np.ndarray) -> np.ndarray:
    """(n,) labels, coarse ones too -> (n, classes) bool."""
    classes = len(data.classes)
    allowed, coarse = labels[:, None] == np.arange(classes), labels >= classes
    allowed[coarse] = data.coarse[labels[coarse] - classes]
    return allowed
