"""A fit of the main job, measured as the few-shot task measures a network.

Every score is of images that the fit behind it had not seen: the user's test part, or else each fold's
held-out labels. A score that the labels cannot give is None.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from labelwarp.heads.data import ABLATIONS, TrainingData
from labelwarp.heads.prototype.estimator import ClassStatistics, PrototypeEstimator
from labelwarp.heads.prototype.head import PrototypeHead
from labelwarp.heads.prototype.prior import ClassPrior, PriorSettings
from labelwarp.research.evaluation.intervals import half_width, paired_differences
from labelwarp.research.evaluation.nearest_mean import Labelled, nearest_class_mean
from labelwarp.research.fewshot.all_way import probe_violations
from labelwarp.research.fewshot.episodes import EpisodeSampler, EpisodeShape
from labelwarp.research.results import METRICS_VERSION, Comparison, RunEvaluation
from labelwarp.research.settings import USUAL_SHOTS, USUAL_WAYS
from labelwarp.rows import SHORTEST, chunks, class_means, spread
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.kernel import Kernel
from labelwarp.taxonomy.metrics import hierarchical_metrics
from labelwarp.taxonomy.prior import prior_weight
from labelwarp.validation.assessment import Assessment
from labelwarp.validation.selection import Fitted

_EPISODES, _MOST_ROWS = 1000, 5000
_HIERARCHY = ("mistake_severity", "distance_at_1", "distance_at_5", "precision", "recall")
_PAIRS = [("+W", "baseline"), ("+T", "baseline"), ("+W+T", "baseline"), ("+W+T", "+T"), ("+W+T", "+W")]


class Holdout(NamedTuple):
    hidden: np.ndarray  # (n,) bool: what the fit may not see
    rows: np.ndarray  # those that are scored
    truth: np.ndarray


class Round(NamedTuple):
    head: PrototypeHead
    known: Labelled
    unseen: Labelled


class Arm(NamedTuple):
    metrics: dict[str, Any]
    episodes: dict[str, np.ndarray]  # the accuracy of each, for paired differences


def evaluate_fit(
    fitted: Fitted, control: PrototypeEstimator, assessment: Assessment, test_labels: np.ndarray, seed: int
) -> RunEvaluation:
    """`control` are the settings of the fit without the warp. `+T` arms keep the taxonomy."""
    holdouts, warped = list(_holdouts(fitted, test_labels)), fitted.warp != "none"
    assert isinstance(fitted.estimator, PrototypeEstimator)
    plans = {("baseline", "+T"): control if warped else fitted.estimator}
    plans |= {("+W", "+W+T"): fitted.estimator} if warped else {}
    arms = {}
    for (plain, with_prior), settings in plans.items():
        arms[plain] = _arm(fitted.data, settings, holdouts, seed, with_prior=False)
        arms[with_prior] = _arm(fitted.data, settings, holdouts, seed, with_prior=True)

    summary, taxonomy = _summary(fitted, assessment), fitted.data.classes.taxonomy
    metrics = {"format_version": METRICS_VERSION, **summary, **arms[plain].metrics}
    metrics |= {"with_prior": arms[with_prior].metrics, "compiled": False}
    comparison: Comparison = {
        "arms": {name: _told(arm.metrics) for name, arm in arms.items()},
        "differences": paired_differences({name: arm.episodes for name, arm in arms.items()}, _PAIRS),
        "protocol": {
            "images": {
                "labelled": int(fitted.data.labelled.sum()),
                "test": int((test_labels >= 0).sum()),
                "held_out": sum(len(each.rows) for each in holdouts),
            },
            "classes": len(fitted.data.classes),
            "taxonomy": {"nodes": len(taxonomy.nodes), "implications": len(taxonomy.implications)},
            "delta": None,
            "solver_steps": None,
            "compiled": False,
        },
        "fit": summary,
    }
    return RunEvaluation(metrics, comparison, {})


def _summary(fitted: Fitted, assessment: Assessment) -> dict[str, Any]:
    estimate, answers = assessment.estimate, assessment.answers
    return {
        "warp": fitted.warp,
        "balanced_accuracy": assessment.warps[fitted.warp]._asdict(),
        "estimate": {"low": estimate and estimate.low, "high": estimate and estimate.high},
        "warps": {warp: score._asdict() for warp, score in assessment.warps.items()},
        "gains": {name: gain and gain.points for name, gain in assessment.gains.items()},
        "answers": {"wrong": answers and answers.wrong, "specific": answers and answers.specific},
    }


def _holdouts(fitted: Fitted, test_labels: np.ndarray) -> Iterator[Holdout]:
    folds, tested = fitted.folds, np.flatnonzero(test_labels >= 0)
    if len(tested):
        yield Holdout(test_labels >= 0, rows := spread(tested, _MOST_ROWS), test_labels[rows])
    elif folds is not None:
        for number, hidden in enumerate(folds.hidden):
            if (held := (folds.fold == number) & (folds.left > 0)).any():
                yield Holdout(hidden, folds.rows[held], folds.truth[held])


def _arm(
    given: TrainingData, settings: PrototypeEstimator, holdouts: list[Holdout], seed: int, *, with_prior: bool
) -> Arm:
    evidence = given if with_prior else ABLATIONS["taxonomy"].remove(given)
    prior, rounds = ClassPrior.fit(evidence, settings.prior), []
    for holdout in holdouts:
        visible = evidence.ignoring(holdout.hidden)
        known = np.flatnonzero(visible.labelled)
        rounds.append(
            Round(
                ClassStatistics(visible, prior, settings).head(settings),
                Labelled(evidence.features[known], evidence.labels[known]),
                Labelled(evidence.features[holdout.rows], holdout.truth),
            )
        )
    found: dict[str, list[np.ndarray]] = {f"{shots}shot": [] for shots in (0, *USUAL_SHOTS)[not with_prior :]}
    mean = prior.mean
    for each in rounds:
        belief = _belief(prior.kernel, mean, each) if with_prior else None
        for name, scores in _episodes(each, belief, _EPISODES // len(rounds), seed):
            found[name].append(scores)
    episodes = {name: np.concatenate(scores) for name, scores in found.items() if scores}
    metrics: dict[str, Any] = {
        "accuracy": dict.fromkeys(found) | {name: _mean(episodes[name]) for name in episodes},
        "interval": dict.fromkeys(found) | {name: half_width(episodes[name]) for name in episodes},
        "all_way": _all_way(rounds, given),
    }
    if with_prior:
        return Arm(
            metrics | {"strength": {f"{shots}shot": PriorSettings.noise for shots in USUAL_SHOTS}}, episodes
        )
    return Arm(metrics | {"violations": _violations(rounds, given.classes)}, episodes)


def _belief(kernel: Kernel, mean: np.ndarray, fold: Round) -> tuple[np.ndarray, np.ndarray]:
    """Each labelled class's centred mean (classes, d) and its variance, from the other classes alone."""
    means, shots = class_means(fold.known.features - fold.head.centre, fold.known.labels, len(mean))
    seen, solve = np.flatnonzero(shots), kernel.solver(shots / PriorSettings.noise)
    variance, diagonal = np.ones(len(mean)), np.empty(len(seen))
    for part in chunks(len(seen), len(mean)):
        diagonal[part] = solve(np.arange(len(mean))[:, None] == seen[part])[seen[part]].diagonal()
    # The leave-one-out formulas of a Gaussian process: Rasmussen and Williams 2006, section 5.4.2.
    means[seen] -= solve(means - mean)[seen] / diagonal[:, None]
    variance[seen] = 1 / diagonal - PriorSettings.noise / shots[seen]
    return means, variance


def _episodes(
    fold: Round, belief: tuple[np.ndarray, np.ndarray] | None, count: int, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """Supports are labels of the fit, and each way has one unseen query. All arms draw the same ones."""
    head, known, unseen = fold
    queries = head.metric(unseen.features - head.centre)
    names = [str(label) for label in range(len(head.means))]
    for shots in USUAL_SHOTS:
        able = np.intersect1d(np.flatnonzero(np.bincount(known.labels) >= shots), unseen.labels)
        if len(able) < 2:
            continue
        rng, ways = np.random.default_rng([seed, shots]), min(USUAL_WAYS, len(able))
        rows = np.flatnonzero(np.isin(known.labels, able))
        drawn = EpisodeSampler(known.labels[rows], names, "").sample(EpisodeShape(ways, shots, 0), count, rng)
        order, sizes = np.argsort(unseen.labels, kind="stable"), np.bincount(unseen.labels)
        asked = queries[order[(sizes.cumsum() - sizes)[drawn.classes] + rng.integers(sizes[drawn.classes])]]
        prototypes = known.features[rows[drawn.support]].mean(axis=2) - head.centre  # (count, ways, d)
        if belief is not None:
            means, variance = (part[drawn.classes] for part in belief)
            prototypes += prior_weight(variance, shots, PriorSettings.noise)[..., None] * (means - prototypes)
            if shots == 1:
                yield "0shot", _episode_accuracies(head, asked, means)
        yield f"{shots}shot", _episode_accuracies(head, asked, prototypes)


def _episode_accuracies(
    head: PrototypeHead, warped_queries: np.ndarray, prototypes: np.ndarray
) -> np.ndarray:
    """By the head's cosine. Both arrays are (episodes, ways, d), and query w belongs to way w."""
    rows = prototypes.reshape(-1, prototypes.shape[2]).astype(np.float32)
    distinct, places = np.unique(rows.view(f"V{rows[0].nbytes}"), return_inverse=True)  # the warp is costly
    rows = distinct.view(np.float32).reshape(len(distinct), -1)
    squared = (head.metric(rows) * rows).sum(axis=1)[places].reshape(len(prototypes), 1, -1) + head.flatness
    scores = (warped_queries @ prototypes.mT + head.flatness) / np.sqrt(squared.clip(SHORTEST))
    return 100 * (scores.argmax(axis=2) == np.arange(scores.shape[1])).mean(axis=1)


def _all_way(rounds: list[Round], evidence: TrainingData) -> dict[str, Any]:
    """A class is common if it has at least the median number of labels."""
    classes, shots = evidence.classes, evidence.shots
    truth = np.concatenate([np.empty(0, np.int64), *(each.unseen.labels for each in rounds)])
    common = (shots >= np.median(shots))[truth]

    def by_size(right: np.ndarray) -> dict[str, float | None]:
        groups = {"accuracy": right, "common": right[common], "rare": right[~common]}
        return {name: _mean(100 * group) for name, group in groups.items()}

    if not rounds:
        return {**by_size(truth), "nearest_mean": by_size(truth), **dict.fromkeys(_HIERARCHY)}
    scores = np.vstack([each.head.logits(each.unseen.features) for each in rounds])
    plain = dict.fromkeys(by_size(truth))
    if shots.any():
        nearest = [nearest_class_mean(*each.known, each.unseen.features).argmax(axis=1) for each in rounds]
        plain = by_size(np.concatenate(nearest) == truth)
    hierarchy = hierarchical_metrics(classes.taxonomy, classes.nodes, scores, truth)
    return {
        **by_size(scores.argmax(axis=1) == truth),
        "nearest_mean": plain,
        **{name: round(value, 3) for name, value in hierarchy.items()},
    }


def _violations(rounds: list[Round], classes: Classes) -> dict[str, float | None]:
    rates = []
    for head, known, unseen in (each for each in rounds if len(each.known.labels) > 1):
        rows = spread(np.arange(len(known.labels)), _MOST_ROWS)
        gallery = Labelled(head.metric(known.features[rows] - head.centre), known.labels[rows])
        queries = head.metric(unseen.features - head.centre)
        rates.append(probe_violations(gallery, queries, classes.nodes, classes.taxonomy))
    return {kind: _mean(np.array([rate[kind] for rate in rates])) for kind in ("implications", "exclusions")}


def _mean(values: np.ndarray) -> float | None:
    return round(float(values.mean()), 2) if len(values) else None


def _told(metrics: dict[str, Any]) -> Any:
    return {
        name: _told(value) if isinstance(value, dict) else value
        for name, value in metrics.items()
        if value is not None
    }
