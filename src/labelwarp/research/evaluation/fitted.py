"""A fit of the main job as a run's metrics. A score that the labels cannot give is None."""

import numpy as np

from labelwarp.research.results import METRICS_VERSION, ArmMetrics, Comparison, RunEvaluation
from labelwarp.taxonomy.metrics import hierarchical_metrics
from labelwarp.validation.assessment import Assessment, WarpScore
from labelwarp.validation.selection import Fitted

_HIERARCHY = ("mistake_severity", "distance_at_1", "distance_at_5", "precision", "recall")


def evaluate_fit(fitted: Fitted, assessment: Assessment, test_labels: np.ndarray) -> RunEvaluation:
    """Record what the assessment found. The arms are the fit without a warp and, if it has one, with it."""
    estimate, answers, taxonomy = assessment.estimate, assessment.answers, fitted.classes.taxonomy
    summary = {
        "warp": fitted.warp,
        "balanced_accuracy" if fitted.data.tags is None else "mean_average_precision": assessment.warps[
            fitted.warp
        ]._asdict(),
        "estimate": {"low": estimate and estimate.low, "high": estimate and estimate.high},
        "warps": {warp: score._asdict() for warp, score in assessment.warps.items()},
        "gains": {name: gain and gain.points for name, gain in assessment.gains.items()},
        "answers": {"wrong": answers and answers.wrong, "specific": answers and answers.specific},
        "hierarchy": _hierarchy(fitted, test_labels),
    }
    arms = {"baseline": _arm(assessment.warps["none"])}
    if fitted.warp != "none":
        arms["+W"] = _arm(assessment.warps[fitted.warp])
    comparison: Comparison = {
        "arms": arms,
        "differences": {},
        "protocol": {
            "images": {"labelled": int(fitted.data.labelled.sum()), "test": int((test_labels >= 0).sum())},
            "classes": len(fitted.classes),
            "taxonomy": {"nodes": len(taxonomy.nodes), "implications": len(taxonomy.implications)},
            "delta": None,
            "solver_steps": None,
            "compiled": False,
        },
        "fit": summary,
    }
    return RunEvaluation({"format_version": METRICS_VERSION, **summary}, comparison, {})


def _arm(score: WarpScore) -> ArmMetrics:
    return {"accuracy": {part: value for part, value in score._asdict().items() if value is not None}}


def _hierarchy(fitted: Fitted, test_labels: np.ndarray) -> dict[str, float | None]:
    """Measure how far the mistakes lie in the taxonomy: on the test part, or else on held-out labels."""
    folds, held_out, tested = fitted.folds, fitted.out_of_fold, test_labels >= 0
    if fitted.data.tags is not None:
        return dict.fromkeys(_HIERARCHY)
    if tested.any():
        scores, truth = fitted.head.probabilities(fitted.data.features[tested]), test_labels[tested]
    elif folds and held_out and folds.informative:
        scores, truth = held_out.log_probabilities[folds.left > 0], folds.truth[folds.left > 0]
    else:
        return dict.fromkeys(_HIERARCHY)
    found = hierarchical_metrics(fitted.classes.taxonomy, fitted.classes.nodes, scores, truth)
    return {name: round(value, 3) for name, value in found.items()}
