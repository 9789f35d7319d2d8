"""Whether suggestions are worth more than random picks, and whether doubts find wrong labels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.main_job.measured import DRAWS, Measured, resumed
from benchmarks.main_job.photos import Photos, cifar, grocery
from labelwarp.advice.label_errors import judge_labels
from labelwarp.advice.picks import mixed, model_picks, random_picks
from labelwarp.heads.data import ABLATIONS, UNLABELLED, TrainingData
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.taxonomy.classes import Classes
from labelwarp.validation.selection import fit_head

Loop = Callable[[TrainingData, np.ndarray, int], Iterator[TrainingData]]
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
    pool = photos.training_data(photos.train[:0], photos.train)
    for known, start in (("no names", ABLATIONS["names"].remove(pool)), ("names", pool)):
        for arm, loop in (("random", at_random), ("suggested", as_suggested)):
            title = f"{photos.title}, {known}, {arm}"
            run = partial(_curve, photos, start, loop)
            yield title, [resumed(f"{title}, {seed}", partial(run, seed)) for seed in DRAWS]


def _curve(photos: Photos, start: TrainingData, loop: Loop, seed: int) -> list[float]:
    return [photos.score(fit_head(each).head) for each in loop(start, photos.truth[photos.train], seed)]


def at_random(start: TrainingData, truth: np.ndarray, seed: int) -> Iterator[TrainingData]:
    place = np.random.default_rng(seed).permutation(len(truth))
    for count in _counts(start):
        yield replace(start, labels=np.where(place < count, truth, UNLABELLED))


def as_suggested(start: TrainingData, truth: np.ndarray, seed: int) -> Iterator[TrainingData]:
    lots = np.random.default_rng(seed).random(len(truth))
    drawn, by_model = start, np.zeros(len(truth), bool)
    for count in _counts(start):
        while (given := int((drawn.labels >= 0).sum())) < count:
            is_open, wanted = drawn.labels == UNLABELLED, min(_ROUND, count - given)
            own = model_picks(drawn, PrototypeEstimator.default(drawn).fit(drawn), lots, is_open, wanted)
            order = mixed(own, random_picks(lots, is_open, wanted), given, len(start.classes))
            labels = drawn.labels.copy()
            for pick in islice(order, wanted):
                labels[pick.row], by_model[pick.row] = truth[pick.row], pick.stands_for is not None
            drawn = replace(start, labels=labels, picked=by_model.copy())
        yield drawn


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
    drawn = photos.training_data(labelled, pool if with_pool else None)
    generator, labels = np.random.default_rng([seed, 1]), drawn.labels.copy()
    wrong = generator.choice(len(labelled), round(_WRONG_SHARE * len(labelled)), replace=False)
    labels[wrong] = [generator.choice(_siblings(drawn.classes, label)) for label in labels[wrong]]
    drawn = replace(drawn if names else ABLATIONS["names"].remove(drawn), labels=labels)
    return 100 * float(np.isin(wrong, judge_labels(drawn).rows[: len(wrong)]).mean())


def _counts(drawn: TrainingData) -> list[int]:
    return [round(budget * len(drawn.classes)) for budget in BUDGETS]


def _siblings(classes: Classes, label: int) -> list[int]:
    """The other classes under the nearest node that has any."""
    families = (classes.below[above] for above in classes.taxonomy.ancestors(classes.nodes[label]))
    return [other for other in min((each for each in families if len(each) > 1), key=len) if other != label]
