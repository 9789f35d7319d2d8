"""Whether suggestions are worth more than random picks, and whether doubts find wrong labels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.main_job.measured import DRAWS, Measured, resumed
from benchmarks.main_job.photos import Photos, cifar, grocery
from labelwarp.fitting.choice import fit_head
from labelwarp.fitting.doubts import judge_labels
from labelwarp.fitting.evidence import KNOWLEDGE, UNLABELLED, Evidence
from labelwarp.fitting.picks import mixed, model_picks, quick_head, random_picks
from labelwarp.taxonomy.classes import Classes

Loop = Callable[[Evidence, np.ndarray, int], Iterator[Evidence]]
BUDGETS = (0.5, 1, 2, 3, 4, 6)
_ROUND = 20
_SHOTS, _WRONG_SHARE = 4, 0.1


def curves(data: Path) -> Measured:
    table = Measured(
        "Balanced test accuracy of `fit` against the labels a class on average, over 5 seeds. All training "
        f"photos start unlabelled, and true labels answer. Suggestions come {_ROUND} at a time, and include "
        "their own random picks.",
        ["", *map(str, BUDGETS)],
    )
    for photos in (grocery(data), cifar(data)):
        for title, runs in curves_of(photos):
            table.add(title, *zip(*runs, strict=True))
    return table


def curves_of(photos: Photos) -> Iterator[tuple[str, list[list[float]]]]:
    """Each arm's accuracies (seeds, budgets)."""
    pool = photos.evidence(photos.train[:0], photos.train)
    for known, start in (("no names", KNOWLEDGE["names"].remove(pool)), ("names", pool)):
        for arm, loop in (("random", at_random), ("suggested", as_suggested)):
            title = f"{photos.title}, {known}, {arm}"
            run = partial(_curve, photos, start, loop)
            yield title, [resumed(f"{title}, {seed}", partial(run, seed)) for seed in DRAWS]


def _curve(photos: Photos, start: Evidence, loop: Loop, seed: int) -> list[float]:
    return [photos.score(fit_head(each).head) for each in loop(start, photos.truth[photos.train], seed)]


def at_random(start: Evidence, truth: np.ndarray, seed: int) -> Iterator[Evidence]:
    place = np.random.default_rng(seed).permutation(len(truth))
    for count in _counts(start):
        yield replace(start, labels=np.where(place < count, truth, UNLABELLED))


def as_suggested(start: Evidence, truth: np.ndarray, seed: int) -> Iterator[Evidence]:
    lots = np.random.default_rng(seed).random(len(truth))
    evidence, by_model = start, np.zeros(len(truth), bool)
    for count in _counts(start):
        while (given := int((evidence.labels >= 0).sum())) < count:
            is_open, wanted = evidence.labels == UNLABELLED, min(_ROUND, count - given)
            own = model_picks(evidence, quick_head(evidence), lots, is_open, wanted)
            order = mixed(own, random_picks(lots, is_open, wanted), given, len(start.classes))
            labels = evidence.labels.copy()
            for pick in islice(order, wanted):
                labels[pick.row], by_model[pick.row] = truth[pick.row], pick.stands_for is not None
            evidence = replace(start, labels=labels, picked=by_model.copy())
        yield evidence


def wrong_labels(data: Path) -> Measured:
    sets = grocery(data), cifar(data)
    table = Measured(
        f"With {_SHOTS} labels a class and a tenth of them moved to a sibling class: the per cent of those "
        "that are in the top tenth of `doubts`, over 5 draws.",
        ["", *(photos.title for photos in sets)],
    )
    for title, names, pool in (
        ("Names and a pool", True, True),
        ("Names", True, False),
        ("Labels alone", False, False),
    ):
        table.add(title, *([found_share(photos, seed, names, pool) for seed in DRAWS] for photos in sets))
    return table


def found_share(photos: Photos, seed: int, names: bool, with_pool: bool) -> float:
    labelled, pool = photos.draw(_SHOTS, seed)
    evidence = photos.evidence(labelled, pool if with_pool else None)
    generator, labels = np.random.default_rng([seed, 1]), evidence.labels.copy()
    wrong = generator.choice(len(labelled), round(_WRONG_SHARE * len(labelled)), replace=False)
    labels[wrong] = [generator.choice(_siblings(evidence.classes, label)) for label in labels[wrong]]
    evidence = replace(evidence if names else KNOWLEDGE["names"].remove(evidence), labels=labels)
    return 100 * float(np.isin(wrong, judge_labels(evidence).rows[: len(wrong)]).mean())


def _counts(evidence: Evidence) -> list[int]:
    return [round(budget * len(evidence.classes)) for budget in BUDGETS]


def _siblings(classes: Classes, label: int) -> list[int]:
    """The other classes under the nearest node that has any."""
    families = (classes.below[above] for above in classes.taxonomy.ancestors(classes.nodes[label]))
    return [other for other in min((each for each in families if len(each) > 1), key=len) if other != label]
