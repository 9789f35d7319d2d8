"""`--tune`: training the small encoder on the labels, and testing the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelwarp.encoders.catalogue import patch_encoder
from labelwarp.encoders.running import open_tower
from labelwarp.encoders.tuning import TuningSet, adapted_encoder, can_tune
from labelwarp.fit_options import FitOptions
from labelwarp.heads.data import IGNORED, TrainingData
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.heads.prototype.prior import MeanPriorSettings, trusted_text
from labelwarp.heads.salience import SalienceSettings
from labelwarp.images.decode import decode_each, refuse_damaged
from labelwarp.images.turns import MIRROR, TRANSPOSE, UPSIDE_DOWN, turned
from labelwarp.progress import progress_bar
from labelwarp.rows import class_means, spread, unit
from labelwarp.steps.details import fit_salience, with_details
from labelwarp.steps.embedding import Adapting, Embedded
from labelwarp.threads import thread_map
from labelwarp.validation.cross_validation import CrossValidation
from labelwarp.validation.folds import kept_for_testing, make_folds
from labelwarp.validation.selection import paired, points_gained


@dataclass(frozen=True)
class TuningSettings:
    """How labels are spent on tuning, and when it is given up."""

    parts: int = 3  # one of which is held out of the first training
    deviations: float = 1.0  # standard errors by which untuned features must do better, since they seldom do
    turn_sample: int = 96  # labels that test the flips and turns
    turn_deviations: float = 3.0  # by which a turn must lower the lead of the true class, to be left out
    turned_away: tuple[float, int] = (0.5, 3)  # or the share and number of one class's photos that it loses
    paying_shots: int = 8  # labels of the median class, from which on tuning is advised
    paying_below: float = 90.0  # if the range starts below this


def may_pay(embedded: Embedded, low: float | None, settings: TuningSettings = TuningSettings()) -> bool:
    """Whether to advise tuning for a plain fit whose range starts at `low`."""
    return (
        not (embedded.adapting or embedded.distilling or embedded.normality)
        and embedded.data.tags is None
        and can_tune(embedded.encoders)
        and (low or 0) < settings.paying_below
        and bool(np.median(embedded.data.shots) >= settings.paying_shots)
        and trusted_text(embedded.data, MeanPriorSettings()).telling < 1
    )


def tune(embedded: Embedded, options: FitOptions, settings: TuningSettings = TuningSettings()) -> Embedded:
    """Train without some groups of labels, which then judge the result. If it holds, train on all labels.

    The first encoder's features stay as the data's `rehearsal`, so that those labels can still test.
    """
    data, untuned = embedded.data, with_details(embedded, options.seed)
    held_out = kept_for_testing(data, settings.parts, np.random.default_rng(options.seed))
    seen = data.labelled & ~held_out
    folds = make_folds(replace(untuned.data, tuned_on=seen), options.seed)
    if folds is None or np.count_nonzero(data.ignoring(held_out).shots) < 2:
        return replace(untuned, adapting=Adapting(0, (), None, False))
    turns, weights = harmless_turns(embedded, np.flatnonzero(seen), settings), untuned.detail_weights
    embedded = replace(embedded, data=data.ignoring(untuned.data.labels == IGNORED), unused=untuned.unused)
    untested = replace(embedded, test_labels=np.full(len(seen), -1))

    first = with_details(_adapted(untested, seen, turns, options, "1 of 2"), options.seed, weights)
    before, after = (
        CrossValidation(each.data, folds).predict(PrototypeEstimator.default(each.data))
        for each in (untuned, first)
    )
    lost = paired(after.loss - before.loss, folds, folds.weights)
    gained = points_gained(after, before, folds, folds.weights)
    adapting = Adapting(len(folds.rows), turns, gained, lost.mean <= settings.deviations * lost.error)
    if not adapting.used:
        return replace(untuned, adapting=adapting)

    final = with_details(_adapted(embedded, data.labelled, turns, options, "2 of 2"), options.seed, weights)
    rehearsed = replace(final.data, tuned_on=seen, rehearsal=first.data.features)
    return replace(final, data=rehearsed, adapting=adapting)


def harmless_turns(embedded: Embedded, rows: np.ndarray, settings: TuningSettings) -> tuple[int, ...]:
    """Find the flips and turns that leave labelled photos as close to their class as they were."""
    passes, number = embedded.passes, patch_encoder(embedded.encoders)
    assert number is not None
    tested = spread(rows[np.argsort(embedded.data.labels[rows], kind="stable")], settings.turn_sample)
    pixels = refuse_damaged(decode_each([passes.images[row] for row in tested], passes.preprocessing))
    tower = open_tower(embedded.encoders[number], passes.preprocessing.size, passes.compute)
    views = [(image, turn) for turn in (MIRROR, UPSIDE_DOWN, TRANSPOSE) for image in pixels]
    encoded = thread_map(lambda view: tower([turned(*view)])["images"][0], views)
    found = np.stack(list(progress_bar("Trying flips and turns", encoded, len(views), delay=2)))
    columns = embedded.columns_of(number)
    data = replace(embedded.data, features=embedded.data.features[:, columns] / embedded.scales[columns])
    mirror, upside_down, transpose = (
        keeps_class(data, rows, tested, each, settings) for each in np.split(found, 3)
    )
    allowed = MIRROR * mirror + UPSIDE_DOWN * upside_down + TRANSPOSE * transpose
    return tuple(turn for turn in range(8) if not turn & ~allowed)


def keeps_class(
    data: TrainingData, rows: np.ndarray, tested: np.ndarray, changed: np.ndarray, settings: TuningSettings
) -> bool:
    """Whether the labels `tested`, with the features `changed`, still suit their class's other `rows`."""
    means, shots = class_means(data.features[rows], data.labels[rows], len(data.classes))
    truth, original, centre = data.labels[tested], data.features[tested], means[shots > 0].mean(axis=0)
    others = (shots[truth, None] * means[truth] - original) / (shots[truth, None] - 1).clip(1)
    rivals = (np.arange(len(means)) != truth[:, None]) & (shots > 0)

    def leads(features: np.ndarray) -> np.ndarray:
        directions = unit(features - centre)
        best_rival = np.where(rivals, directions @ unit(means - centre).T, -1).max(axis=1)
        return ((directions * unit(others - centre)).sum(axis=1) - best_rival)[shots[truth] > 1]

    before, after, truth = leads(original), leads(changed), truth[shots[truth] > 1]
    if len(truth) < 2:
        return False
    share, number = settings.turned_away
    lost = np.bincount(truth, 1.0 * (before > 0) - (after > 0))
    error = (before - after).std(ddof=1) / np.sqrt(len(truth))
    return bool(
        (before - after).mean() <= settings.turn_deviations * error
        and (lost < np.maximum(share * np.bincount(truth), number)).all()
    )


def _adapted(
    embedded: Embedded, seen: np.ndarray, turns: Sequence[int], options: FitOptions, which: str
) -> Embedded:
    """Train on the labels `seen` (n,), and embed the photos with the result."""
    passes, data, number = embedded.passes, embedded.data, patch_encoder(embedded.encoders)
    assert number is not None
    rows, salience = (
        np.flatnonzero(seen),
        fit_salience(passes, np.flatnonzero(data.labels != IGNORED), SalienceSettings())[0],
    )
    given = TuningSet.of(passes, rows, data.labels[rows])
    pooling = salience.centre, salience.whitening, salience.power
    title = f"Tuning the small encoder, {which}"
    encoder = adapted_encoder(embedded.encoders[number], given, turns, pooling, options.seed, title)
    return embedded.embedded_again(number, encoder)
