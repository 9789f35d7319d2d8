"""`--catch` and `--normal`: thresholds at which a share of a class, a group or `abnormal` is caught."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
from scipy.special import expit, logit, logsumexp

from labelwarp.errors import LabelwarpError, counted, suggestion
from labelwarp.heads.normality import fault_odds
from labelwarp.taxonomy.classes import ABNORMAL, Classes
from labelwarp.taxonomy.groups import back_off_groups
from labelwarp.taxonomy.label_relations import LabelRelations
from labelwarp.validation.anomaly import ANOMALIES, upper_bound
from labelwarp.validation.cross_validation import OutOfFold
from labelwarp.validation.decision import DecisionRule, LabelRule
from labelwarp.validation.evaluation import Catch
from labelwarp.validation.folds import Folds
from labelwarp.validation.precision import best_thresholds

FEWEST_NORMAL = 4
_SHORTFALL = 5  # points
_SUREST = 1 - 1e-5  # that a sum of float32 probabilities can be relied on to reach


def plain_rule(classes: Classes, normal: int | None = None) -> DecisionRule:
    """The answers of these classes. With a `normal` one, all others form the group `abnormal`."""
    rule = DecisionRule(classes.names, back_off_groups(classes.taxonomy, classes.nodes))
    if normal is None:
        return rule
    faults = [number for number in range(len(classes)) if number != normal]
    if ABNORMAL not in rule.answers:
        rule = replace(rule, groups={**rule.groups, ABNORMAL: faults})
    if list(rule.members(ABNORMAL)) != faults:
        raise LabelwarpError(
            f"With --normal, {ABNORMAL!r} means every other class. Rename that class or group."
        )
    return replace(rule, normal=classes.names[normal])


def require_catchable_labels(classes: Classes, tags: np.ndarray, catch: Mapping[str, float] | None) -> None:
    """As `require_catchable`, for the `tags` (n, classes) of several labels an image."""
    for name, percent in _by_answer(DecisionRule(classes.names, {}), classes, catch or {}).items():
        _require_labels(name, percent, int(np.sum(tags[:, classes.names.index(name)] == 1)))


def require_catchable(
    classes: Classes, labels: Sequence[str], normal: str | None, catch: Mapping[str, float] | None
) -> None:
    """Refuse unknown names and too few `labels`, before anything is embedded."""
    numbers = [members[0] for members in map(classes.members, labels) if len(members) == 1]
    if normal is not None:
        if not isinstance(normal, str) or len(members := classes.members(normal)) != 1:
            raise LabelwarpError(
                f"--normal takes one class, and {normal!r} is none.{suggestion(str(normal), classes.names)} "
                "Give the label of the photos without faults."
            )
        if (count := numbers.count(members[0])) < FEWEST_NORMAL:
            raise LabelwarpError(
                f"{counted(count, 'photo')} of {normal} cannot say how much normal photos vary. Label "
                f"{FEWEST_NORMAL} at least, and better 20."
            )
    rule = plain_rule(classes, None if normal is None else members[0])
    for name, percent in _by_answer(rule, classes, catch or {}).items():
        _require_labels(name, percent, int(np.isin(numbers, rule.members(name)).sum()))


def with_catches(
    rule: DecisionRule,
    classes: Classes,
    catch: Mapping[str, float],
    held_out: OutOfFold | None,
    folds: Folds | None,
) -> DecisionRule:
    """Set a threshold for each name, so that new photos are caught that often on average."""
    thresholds = {}
    for name, percent in _by_answer(rule, classes, catch).items():
        own = np.isin(folds.truth if folds else [], rule.members(name))
        _require_labels(name, percent, len(np.unique(folds.cell[own])) if folds else 0)
        assert folds and held_out
        logs, inside = held_out.log_probabilities[own], np.isin(np.arange(len(classes)), rule.members(name))
        odds = logsumexp(logs[:, inside], axis=1) - logsumexp(logs[:, ~inside], axis=1)
        thresholds[name] = _threshold(odds, folds.by_cell[own], percent)
    if rule.normal is not None and ABNORMAL not in thresholds:
        assert folds and held_out
        normals = folds.truth == (normal := rule.classes.index(rule.normal))
        odds, count = (
            fault_odds(held_out.log_probabilities[normals], normal),
            len(np.unique(folds.cell[normals])),
        )
        bound = upper_bound(odds, count, ANOMALIES.false_alarms) if count > 1 else 0
        thresholds[ABNORMAL] = float(np.clip(expit(bound), 0.5, _SUREST))
    return replace(
        rule, catches=dict(sorted(thresholds.items(), key=lambda item: len(rule.members(item[0]))))
    )


def label_rule(
    classes: Classes, catch: Mapping[str, float], held_out: OutOfFold | None, folds: Folds | None
) -> LabelRule:
    """Give each of several labels its threshold: the one that catches its share, or else the best for F1."""
    thresholds, catches = np.full(len(classes), 0.5, np.float32), {}
    if held_out:
        thresholds[:] = best_thresholds(np.exp(held_out.log_probabilities))
    for name, percent in _by_answer(DecisionRule(classes.names, {}), classes, catch).items():
        label = classes.names.index(name)
        own = held_out.truth[:, label] == 1 if held_out else np.empty(0, bool)
        _require_labels(name, percent, len(np.unique(folds.cell[own])) if folds else 0)
        assert folds and held_out
        odds = logit(np.exp(held_out.log_probabilities[own, label]))
        thresholds[label] = catches[name] = _threshold(odds, folds.by_cell[own], percent)
    return LabelRule(
        classes.names, {}, catches=catches, thresholds=thresholds, relations=LabelRelations.of(classes)
    )


def require_caught(
    classes: Classes, rule: DecisionRule, catch: Mapping[str, float], found: Mapping[str, Catch]
) -> None:
    """Refuse shares that held-out labels do not reach, since a rival answer takes the same photos."""
    for name, percent in _by_answer(rule, classes, catch).items():
        if (caught := found[name].caught or 0) < percent - _SHORTFALL:
            raise LabelwarpError(
                f"Only {caught:.0f}% of {name} can be caught, since an answer that excludes it takes its "
                "photos. Ask for less, or catch a group that holds both."
            )


def _threshold(odds: np.ndarray, weights: np.ndarray, percent: float) -> float:
    """A new photo lies below the k-th lowest of n held-out ones with the probability k / (n + 1)."""
    ranks = np.cumsum(weights[order := np.argsort(odds)])
    return _SUREST * float(expit(np.interp((ranks[-1] + 1) * (1 - percent / 100), ranks, odds[order])))


def _by_answer(rule: DecisionRule, classes: Classes, catch: Mapping[str, float]) -> dict[str, float]:
    """Spell each name as the rule's answer."""
    if not isinstance(catch, Mapping):
        raise LabelwarpError(
            f'catch is {catch!r}; it must give a per cent for each name, as in {{"crack": 90}}.'
        )
    names = [name for name in rule.answers if name]
    found: dict[str, float] = {}
    for given, percent in catch.items():
        wanted = classes.members(given := str(given))
        name = (
            given
            if given in names
            else next((each for each in names if list(rule.members(each)) == wanted), None)
        )
        if name is None:
            remedy = (
                "Name the normal class with --normal." if given == ABNORMAL else "Give one of the answers."
            )
            raise LabelwarpError(
                f"--catch knows no class or group {given!r}.{suggestion(given, names)} {remedy}"
            )
        if not (isinstance(percent, Real) and 1 < float(percent) < 100):
            raise LabelwarpError(
                f"The share of {given} to catch is {percent!r}; it must be a per cent between 1 and 100."
            )
        found[name] = float(percent)
    return found


def _require_labels(name: str, percent: float, labels: int) -> None:
    if labels < (needed := math.ceil(100 / (100 - percent) - 1 - 1e-9)):
        raise LabelwarpError(
            f"To promise that {percent:g}% of {name} is caught takes labelled photos of {needed:,} different "
            f"objects of it, and there are {labels:,}. Label {needed - labels:,} more, or ask for less."
        )
