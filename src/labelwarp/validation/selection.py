"""Model selection: try each head, its settings and each kind of knowledge, then fit the winner."""

from dataclasses import dataclass, field, replace
from itertools import groupby
from pkgutil import resolve_name
from typing import Any, NamedTuple, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from labelwarp.errors import choose
from labelwarp.heads import HEADS
from labelwarp.heads.base import Estimator, Head, Warp, WarpEstimator
from labelwarp.heads.data import ABLATIONS, TrainingData
from labelwarp.heads.multi_label import MultiLabelEstimator
from labelwarp.heads.normality import NormalHead
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.taxonomy.classes import Classes
from labelwarp.validation.cross_validation import CrossValidation, OutOfFold
from labelwarp.validation.folds import Folds, make_folds

WARPS: tuple[Warp, ...] = get_args(Warp)
_TRIED: dict[str, tuple[Warp, ...]] = {
    **dict.fromkeys(("auto", "none", "symmetric"), ("symmetric", "none")),
    **dict.fromkeys(("hinged", "compare"), ("symmetric", "hinged", "none")),
}


class Difference(NamedTuple):
    mean: float
    error: float  # its standard error


@dataclass(frozen=True)
class SelectionRule:
    """What it takes to leave a default. The loss tells two fits apart; accuracy says whether that matters."""

    deviations: float = 2.0  # standard errors by which the loss must fall
    points: float = 0.5  # by which accuracy must rise

    def prefers(self, rival: OutOfFold, default: OutOfFold, folds: Folds) -> bool:
        saved = paired(default.loss - rival.loss, folds, folds.weights)
        gained = points_gained(rival, default, folds, folds.weights)
        return saved.mean > self.deviations * saved.error and gained.mean >= self.points


@dataclass(frozen=True, eq=False)
class Fitted:
    """The final head, and what cross-validation found on the way to it."""

    data: TrainingData  # without the knowledge in `dropped`
    given: TrainingData  # with it. A dropped taxonomy still gives answers, and a dropped pool its shares
    estimator: Estimator
    head: Head
    folds: Folds | None
    out_of_fold: OutOfFold | None  # of `estimator`
    candidates: tuple[OutOfFold, ...]  # of each estimator that was tried, at its best settings
    warps: tuple[Warp, ...]  # those that were to be compared
    gains: dict[str, Difference] = field(default_factory=dict)  # in points, over the fit without each
    dropped: tuple[str, ...] = ()

    @property
    def classes(self) -> Classes:
        return self.given.classes

    @property
    def is_of_normal_alone(self) -> bool:
        """Whether no fault has a label, so that held-out labels show only the false alarms."""
        return isinstance(self.head, NormalHead) and np.count_nonzero(self.data.shots) == 1

    @property
    def warp(self) -> Warp:
        return self.estimator.warp if isinstance(self.estimator, WarpEstimator) else "none"

    @property
    def by_warp(self) -> dict[Warp, OutOfFold]:
        """The candidates that differ in their warp."""
        return {each.tried.warp: each for each in self.candidates if isinstance(each.tried, WarpEstimator)}

    def with_head(self, head: Head, out_of_fold: OutOfFold | None) -> "Fitted":
        """Put in a head that is built on the fitted one, with its out-of-fold predictions."""
        candidates = (
            out_of_fold if out_of_fold and each is self.out_of_fold else each for each in self.candidates
        )
        return replace(self, head=head, out_of_fold=out_of_fold, candidates=tuple(candidates))

    def with_warp(self, warp: Warp) -> Head:
        """Fit the head with this warp on all the data."""
        changed: dict[str, Any] = {"warp": warp}
        tried = self.by_warp.get(warp)
        estimator = tried.estimator if tried else replace(self.estimator, **changed)
        return self.head if estimator == self.estimator else estimator.fit(self.data)


def default_estimator(data: TrainingData, warp: Warp = "symmetric") -> WarpEstimator:
    return (PrototypeEstimator if data.tags is None else MultiLabelEstimator).default(data, warp)


def require_warp(warp: str) -> None:
    choose(_TRIED, warp, "warp")


# NumPy and SciPy each have BLAS threads that spin while the other works. Folds fill the cores instead.
@threadpool_limits.wrap(1, "blas")
def fit_head(
    data: TrainingData,
    warp: str = "auto",
    *,
    seed: int = 0,
    compare: bool = True,
    rule: SelectionRule = SelectionRule(),
) -> Fitted:
    """Choose a head, its settings and its knowledge by cross-validation, and fit it on all the data.

    `warp` is "auto", "compare" (which also tries the hinged one), or a warp that the prototype head must
    use. Without `compare`, such a warp is the only one that is tried.
    """
    forced = next((default_estimator(data, each) for each in WARPS if each == warp), None)
    warps = (forced.warp,) if forced and not compare else _TRIED[warp]
    estimators: list[Estimator] = [default_estimator(data, each) for each in warps]
    estimators += (
        [] if forced or data.tags is not None else [resolve_name(path).default(data) for path in HEADS[1:]]
    )
    folds, given, chosen = make_folds(data, seed), data, None
    candidates: list[OutOfFold] = []
    gains: dict[str, Difference] = {}
    dropped: tuple[str, ...] = ()
    if folds and not folds.informative:
        candidates = [chosen := CrossValidation(data, folds).predict(forced or estimators[0])]
    while folds and folds.informative:
        tried = _try_estimators(data, folds, estimators, rule)
        candidates, chosen = list(tried.values()), tried[forced or estimators[0]]
        for rival in [] if forced else candidates:
            chosen = rival if rule.prefers(rival, chosen, folds) else chosen
        full = next(each for each in candidates if each.tried == chosen.tried.proxy())
        measured, harmful = _try_knowledge(data, folds, full, rule)
        gains |= measured
        if harmful is None:
            break
        data, dropped = ABLATIONS[harmful].remove(data), (*dropped, harmful)
    best = chosen.estimator if chosen else forced or estimators[0]
    return Fitted(data, given, best, best.fit(data), folds, chosen, tuple(candidates), warps, gains, dropped)


def paired(differences: np.ndarray, folds: Folds, weights: np.ndarray) -> Difference:
    """The weighted mean of one difference a held-out label. Its standard error is never zero."""
    mean = float(weights @ differences)
    spread = np.square(np.bincount(folds.cell, weights * (differences - mean))).sum()
    return Difference(mean, float(np.sqrt(spread + folds.independent(weights) ** -2)))


def points_gained(first: OutOfFold, second: OutOfFold, folds: Folds, weights: np.ndarray) -> Difference:
    """How much more accurate `first` was than `second`, in percentage points."""
    gained = paired(1.0 * first.right - second.right, folds, weights)
    return Difference(100 * gained.mean, 100 * gained.error)


def _try_estimators(
    data: TrainingData, folds: Folds, estimators: list[Estimator], rule: SelectionRule
) -> dict[Estimator, OutOfFold]:
    """Cross-validate each estimator, with the settings that a search found for its proxy."""
    tried = {}
    for proxy, alike in groupby(estimators, lambda each: each.proxy()):
        validation = CrossValidation(data, folds)
        tried[proxy] = best = _search(validation, proxy, rule)
        found = {name: getattr(best.tried, name) for name in proxy.search_space()}
        tried |= {each: validation.predict(replace(each, **found)) for each in alike if each != proxy}
    return tried


def _search(validation: CrossValidation, estimator: Estimator, rule: SelectionRule) -> OutOfFold:
    """Change one setting at a time while the loss falls. Keep the defaults unless that is clearly better."""
    best = default = validation.predict(estimator)
    weights = validation.folds.weights
    for name, runs in estimator.search_space().items():
        before = best
        for values in runs:
            for value in values:
                rival = validation.predict(replace(best.tried, **{name: value}))
                if weights @ rival.loss >= weights @ best.loss:
                    break
                best = rival
            if best is not before:
                break
    return best if rule.prefers(best, default, validation.folds) else default


def _try_knowledge(
    data: TrainingData, folds: Folds, full: OutOfFold, rule: SelectionRule
) -> tuple[dict[str, Difference], str | None]:
    """Measure the gain of each kind of knowledge, and name the one that does the clearest harm, if any."""
    gains, harmful = {}, []
    for name in (name for name, ablation in ABLATIONS.items() if ablation.is_given(data)):
        without = CrossValidation(ABLATIONS[name].remove(data), folds).predict(full.tried)
        # Labels are no sample of the traffic. They can value its frequencies, and cannot refute them.
        frequencies = data.frequencies if name == "frequencies" and data.tags is None else None
        is_kept = name == "frequencies" or (name == "taxonomy" and data.tags is not None)  # as a guarantee
        gains[name] = points_gained(full, without, folds, folds.traffic_weights(frequencies))
        if not is_kept and rule.prefers(without, full, folds):
            harmful.append(name)
    return gains, min(harmful, key=lambda name: gains[name].mean, default=None)
