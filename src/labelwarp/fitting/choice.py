"""The fit: try the warps and each kind of knowledge on held-out labels, then fit the winner on everything."""

from dataclasses import dataclass, field, replace
from typing import Any, get_args

from threadpoolctl import threadpool_limits

from labelwarp.errors import choose
from labelwarp.fitting.evidence import KNOWLEDGE, Evidence
from labelwarp.fitting.folds import Folds, make_folds
from labelwarp.fitting.head import Head
from labelwarp.fitting.pool import class_shares
from labelwarp.fitting.prior import Prior, class_prior
from labelwarp.fitting.training import Settings, Training, Warp, train
from labelwarp.fitting.trials import Difference, Trial, clearly_better, hold_out, points_gained, train_folds
from labelwarp.taxonomy.classes import Classes

WARPS: tuple[Warp, ...] = get_args(Warp)
_STRENGTH_STEP, _MOST_STEPS = 5.0, 4


@dataclass(frozen=True, eq=False)
class Fitted:
    head: Head
    settings: Settings
    classes: Classes
    """With the user's taxonomy, whose groups remain answers even if it was dropped from the fit."""
    evidence: Evidence
    """Without the knowledge in `dropped`."""
    prior: Prior
    folds: Folds | None
    trials: dict[Warp, Trial] = field(default_factory=dict)
    gains: dict[str, Difference] = field(default_factory=dict)
    """In points of accuracy, against the fit without that knowledge."""
    dropped: tuple[str, ...] = ()

    @property
    def trial(self) -> Trial | None:
        """How the shipped model's settings did on held-out labels."""
        return self.trials.get(self.settings.warp)

    def with_warp(self, warp: Warp) -> Head:
        if warp == self.settings.warp:
            return self.head
        settings = self.trials[warp].settings if warp in self.trials else replace(self.settings, warp=warp)
        return train(self.evidence, self.prior, settings.warp).head(settings)


def require_warp(warp: str) -> Warp | None:
    """None leaves the choice to the labels."""
    return choose({"auto": None, **{name: name for name in WARPS}}, warp, "warp")


def fit_head(evidence: Evidence, warp: Warp | None = None, *, seed: int = 0, compare: bool = True) -> Fitted:
    """Without `compare`, a forced warp is the only one that is tried."""
    # NumPy and SciPy each have BLAS threads that spin while the other works. Folds fill the cores instead.
    with threadpool_limits(1, "blas"):
        return _fit_head(evidence, warp, seed, compare)


def _fit_head(evidence: Evidence, warp: Warp | None, seed: int, compare: bool) -> Fitted:
    folds, settings = make_folds(evidence, seed), Settings.usual(evidence, warp or "symmetric")
    classes = evidence.classes
    trials: dict[Warp, Trial] = {}
    gains: dict[str, Difference] = {}
    dropped: list[str] = []
    if folds is not None and not folds.informative:
        trials[settings.warp] = _try(evidence, folds, settings)
    while folds is not None and folds.informative:
        trials = _try_warps(evidence, folds, WARPS if compare or warp is None else (warp,))
        settings = trials[warp or _best_warp(trials, folds)].settings
        measured, harmful = _try_knowledge(evidence, folds, trials, settings)
        gains |= measured
        if harmful is None:
            break
        evidence = KNOWLEDGE[harmful].remove(evidence)
        dropped.append(harmful)
    prior = class_prior(evidence)
    head = train(evidence, prior, settings.warp).head(settings)
    return Fitted(head, settings, classes, evidence, prior, folds, trials, gains, tuple(dropped))


def _try(evidence: Evidence, folds: Folds, settings: Settings) -> Trial:
    return hold_out(evidence, folds, train_folds(evidence, folds, settings.warp), settings)


def _try_warps(evidence: Evidence, folds: Folds, warps: tuple[Warp, ...]) -> dict[Warp, Trial]:
    trials: dict[Warp, Trial] = {}
    if "none" in warps:
        trials["none"] = _tuned(evidence, folds, train_folds(evidence, folds, "none"), "none")
    if warps != ("none",):
        trainings = train_folds(evidence, folds, "symmetric")
        trials["symmetric"] = best = _tuned(evidence, folds, trainings, "symmetric")
        if "hinged" in warps:
            trials["hinged"] = hold_out(evidence, folds, trainings, replace(best.tried, warp="hinged"))
    return trials


def _tuned(evidence: Evidence, folds: Folds, trainings: list[Training], warp: Warp) -> Trial:
    """Walk downhill from the usual settings, and leave them only for something clearly better."""
    best = usual = hold_out(evidence, folds, trainings, Settings.usual(evidence, warp))

    def improves(**changes: Any) -> bool:
        nonlocal best
        trial = hold_out(evidence, folds, trainings, replace(best.tried, **changes))
        best = min(best, trial, key=lambda each: folds.weights @ each.loss)
        return best is trial

    for factor in () if warp == "none" else (_STRENGTH_STEP, 1 / _STRENGTH_STEP):
        for _ in range(_MOST_STEPS):
            if not improves(strength=best.tried.strength * factor):
                break
        if best is not usual:
            break
    improves(flat=not usual.tried.flat)
    return best if clearly_better(best, usual, folds) else usual


def _best_warp(trials: dict[Warp, Trial], folds: Folds) -> Warp:
    best: Warp = "symmetric"
    for warp in ("none", "hinged"):
        best = warp if clearly_better(trials[warp], trials[best], folds) else best
    return best


def _try_knowledge(
    evidence: Evidence, folds: Folds, trials: dict[Warp, Trial], settings: Settings
) -> tuple[dict[str, Difference], str | None]:
    """The gain of each kind of knowledge, and the one that does the clearest harm, if any does."""
    full = trials["none" if settings.warp == "none" else "symmetric"]
    gains, harmful = {}, []
    for name, knowledge in KNOWLEDGE.items():
        if knowledge.is_given(evidence):
            without = _try(knowledge.remove(evidence), folds, full.tried)
            if name == "frequencies" and evidence.frequencies is not None:
                # Labels are no sample of the traffic. They can value Q if it is true, and cannot refute it.
                weights = folds.traffic_weights(class_shares(evidence.frequencies))
                gains[name] = points_gained(full, without, folds, weights)
                continue
            gains[name] = points_gained(full, without, folds)
            harmful += [name] if clearly_better(without, full, folds) else []
    return gains, min(harmful, key=lambda name: gains[name].mean, default=None)
