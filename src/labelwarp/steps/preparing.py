"""Between embedding and fitting: changing the features, and finding what fits no class."""

from dataclasses import dataclass, replace

import numpy as np

from labelwarp.encoders.catalogue import patch_encoder
from labelwarp.fit_options import FitOptions
from labelwarp.heads.data import UNLABELLED
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.steps.details import with_details
from labelwarp.steps.distilling import distil
from labelwarp.steps.embedding import Embedded
from labelwarp.steps.normality import with_normality
from labelwarp.steps.tuning import tune
from labelwarp.validation.anomaly import with_distances
from labelwarp.validation.cross_validation import CrossValidation
from labelwarp.validation.folds import FoldSettings, make_folds
from labelwarp.validation.selection import Fitted, points_gained
from labelwarp.validation.strangers import find_open_set, is_foreign, with_open_set


@dataclass(frozen=True)
class IdleSettings:
    """When the encoders beside the small one are shown to add nothing."""

    points: float = 1.0  # that they gain at most
    deviations: float = 2.0  # standard errors above their measured gain
    variety: float = 0.5  # above which it is not tried: the small encoder copes badly with new scenes
    folds: FoldSettings = FoldSettings(most_labels=2000)


def prepare(embedded: Embedded, options: FitOptions) -> Embedded:
    """Make the training data that the head is fitted on."""
    if embedded.data.tags is not None:
        return with_details(embedded, options.seed)
    if is_foreign(data := embedded.data):
        pool = data.labels == UNLABELLED
        embedded = replace(embedded, data=data.ignoring(pool), foreign=int(pool.sum()))
    embedded = _with_features(embedded, options)
    if options.normal is not None:
        return with_normality(embedded, options.normal)
    if (open_set := find_open_set(data := embedded.data, options.seed)) is None:
        return embedded
    strangers = np.isin(np.arange(len(data.labels)), open_set.strangers)
    return replace(embedded, data=data.ignoring(strangers), open_set=open_set)


def completed(fitted: Fitted, embedded: Embedded) -> Fitted:
    """Join the fitted head to what `prepare` found of normal photos or of strangers."""
    if normality := embedded.normality:
        return with_distances(fitted, normality.distances, normality.normal)
    return with_open_set(fitted, embedded.open_set) if embedded.open_set else fitted


def _with_features(embedded: Embedded, options: FitOptions) -> Embedded:
    """Distil, tune, or add details. Encoders that the user named all stay."""
    if options.small:
        return distil(embedded, options)
    if options.tune:
        return tune(embedded, options)
    if options.normal is not None and np.count_nonzero(embedded.data.shots) == 1:
        return embedded
    detailed = with_details(embedded, options.seed)
    return detailed if options.encoders else without_idle_encoders(detailed, options.seed)


def without_idle_encoders(embedded: Embedded, seed: int, settings: IdleSettings = IdleSettings()) -> Embedded:
    """Keep only the encoder with patches, if held-out labels show that the others add nothing."""
    data, number = embedded.data, patch_encoder(embedded.encoders)
    if (
        number is None
        or len(embedded.encoders) == 1
        or data.variety > settings.variety
        or not data.shots.all()
    ):
        return embedded
    rows = np.flatnonzero(data.labelled)
    folds = make_folds(data.of_rows(rows), seed, settings.folds)
    # Even if both gave the same answers, fewer labels than this could not show it.
    if folds is None or folds.independent(folds.weights) < 100 * settings.deviations / settings.points:
        return embedded
    alone = embedded.with_only(number)
    with_all, without = (
        CrossValidation(each, folds).predict(PrototypeEstimator.default(each))
        for each in (data.of_rows(rows), alone.data.of_rows(rows))
    )
    gained = points_gained(with_all, without, folds, folds.weights)
    if gained.mean + settings.deviations * gained.error > settings.points:
        return embedded
    return replace(alone, idle=tuple(each for each in embedded.encoders if each not in alone.encoders))
