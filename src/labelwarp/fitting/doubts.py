"""Labels that look wrong: each is judged by a model that was fitted without it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, logsumexp

from labelwarp.fitting.evidence import IGNORED, UNLABELLED, Evidence
from labelwarp.fitting.folds import deal_groups
from labelwarp.fitting.prior import class_prior
from labelwarp.fitting.training import Settings, train
from labelwarp.fitting.vectors import chunks
from labelwarp.threads import side_by_side

_FOLDS = 8
_MOST_POOL = 6000


class Verdicts(NamedTuple):
    """One entry a label that could be judged, the most doubtful first."""

    rows: np.ndarray
    rivals: np.ndarray  # the likeliest class that the label does not allow
    of_label: np.ndarray  # log-probabilities
    of_rival: np.ndarray


def judge_labels(evidence: Evidence, seed: int = 0) -> Verdicts:
    """Without names, a class's only label cannot be judged: nothing else says what the class looks like."""
    generator, labels, classes = np.random.default_rng(seed), evidence.labels, len(evidence.classes)
    rows = np.flatnonzero(labels >= 0)
    groups = evidence.group_numbers
    fold_of = deal_groups(groups, labels, rows, _FOLDS, generator)[groups]
    spare = np.zeros(len(labels), bool)
    spare[generator.permutation(np.flatnonzero(labels == UNLABELLED))[max(_MOST_POOL, 3 * classes) :]] = True
    prior, settings = class_prior(evidence), Settings.usual(evidence)

    def judge(fold: int) -> list[Verdicts]:
        held = rows[fold_of[rows] == fold]
        left = np.where(spare, IGNORED, labels)
        left[held] = UNLABELLED
        seen = replace(evidence, labels=left)
        head, found = train(seen, prior, "symmetric").head(settings), []
        is_known = (seen.shots > 0) | bool(evidence.texts and prior.text_trust)
        for part in (held[part] for part in chunks(len(held), classes)):
            allowed = _allowed(evidence, labels[part])
            scores = log_softmax(head.logits(evidence.features[part]), axis=1)
            others = np.where(allowed | ~is_known, -np.inf, scores)
            columns = part, others.argmax(axis=1), logsumexp(scores, axis=1, b=allowed), others.max(axis=1)
            can_tell = (allowed & is_known).any(axis=1) & np.isfinite(columns[-1])
            found.append(Verdicts(*(column[can_tell] for column in columns)))
        return found

    parts = [part for found in side_by_side(judge, np.unique(fold_of[rows])) for part in found]
    joined = Verdicts(*map(np.concatenate, zip(Verdicts(*[rows[:0]] * 4), *parts, strict=True)))
    order = np.argsort(joined.of_label - joined.of_rival, kind="stable")
    return Verdicts(*(column[order] for column in joined))


def _allowed(evidence: Evidence, labels: np.ndarray) -> np.ndarray:
    """(n,) labels, coarse ones too -> (n, classes) bool."""
    classes = len(evidence.classes)
    allowed, coarse = labels[:, None] == np.arange(classes), labels >= classes
    allowed[coarse] = evidence.coarse[labels[coarse] - classes]
    return allowed
