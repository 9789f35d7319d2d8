"""From a model file's outputs to an answer for each image."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import Damaged, Source, name_of, refuse_damaged
from labelwarp.model_file import metadata
from labelwarp.model_file.predictions import Guess, Prediction, likeliest
from labelwarp.model_file.running import ModelFile, with_progress
from labelwarp.validation.decision import DecisionRule, LabelRule
from labelwarp.validation.evaluation import Evaluation, evaluate, evaluate_labels

_FEWEST_FOR_THE_CACHE = 8  # images: fewer are encoded sooner than the file is cut


class Scores(NamedTuple):
    """One image's rows of the file's outputs. Only some files have the last two."""

    probabilities: np.ndarray
    familiarity: np.ndarray
    anomaly: np.ndarray | None = None
    evidence: np.ndarray | None = None


def rule_for(file: ModelFile, confidence: float | None = None) -> DecisionRule:
    """Give the file's decision rule, with `confidence` as its threshold. An encoder's file is refused."""
    rule = metadata.rule_of(file.description)
    if not rule.classes:
        raise LabelwarpError(
            f"{file.name} is an encoder and knows no classes. Use classifier.onnx, "
            "or give a folder of class folders with --support (in Python, with_support)."
        )
    if confidence is None:
        return rule
    if not 0 <= confidence <= 1:
        raise LabelwarpError(f"confidence is {confidence}; it must be from 0 to 1.")
    if isinstance(rule, LabelRule):
        return replace(rule, thresholds=np.full_like(rule.thresholds, max(confidence, 1e-30)))
    return replace(rule, threshold=confidence)


def predictions(
    file: ModelFile,
    images: Sequence[Source],
    top_k: int,
    confidence: float | None,
    least_risk: bool = False,
    all_probabilities: bool = False,
) -> Iterator[Prediction | Damaged]:
    """Check the arguments now, and classify the images as they are asked for."""
    rule = rule_for(file, confidence)
    if top_k < 1:
        raise LabelwarpError(f"top_k is {top_k}; it must be 1 or more.")
    if least_risk and isinstance(rule, LabelRule):
        raise LabelwarpError("Least risk ranks the classes of a model with one label an image. Leave it out.")
    distances = _distances(file) if least_risk else None

    def prediction(image: Path, scores: Scores) -> Prediction:
        probabilities, unlike = scores.probabilities, bool(rule.is_unlike(scores.familiarity))
        top, masses = (
            likeliest(probabilities, rule.classes, top_k, distances),
            rule.masses(probabilities[None]),
        )
        every = dict(zip(rule.classes, probabilities.tolist(), strict=True)) if all_probabilities else None
        if isinstance(rule, LabelRule):
            chosen = np.flatnonzero(rule.decide(masses)[0])
            found = likeliest(probabilities[chosen], [rule.classes[each] for each in chosen], len(chosen))
            labels = tuple(each.label for each in found)
            return Prediction(
                image, top, None, False, next(iter(found), None), every, None, scores.evidence, labels
            )

        def guess(decision: int) -> Guess | None:
            name = rule.answers[decision]
            return None if name is None else Guess(name, min(float(masses[0, decision]), 1.0))

        decision, if_familiar = (_decision(file, rule, masses, each) for each in (scores.familiarity, None))
        ancestor = guess(if_familiar) if if_familiar >= len(rule.classes) else None
        is_ranked = decision < len(rule.classes) and not rule.catches
        anomaly = None if scores.anomaly is None else float(scores.anomaly)
        answer = top[0] if is_ranked else guess(decision)
        return Prediction(image, top, ancestor, unlike, answer, every, anomaly, scores.evidence)

    return (
        row if isinstance(row, Damaged) else prediction(name_of(images[at], at), row)
        for at, row in enumerate(scores_of(file, images))
    )


def scored(
    file: ModelFile, rule: DecisionRule, images: Sequence[Source], truth: np.ndarray, **given: Any
) -> Evaluation:
    """Score the file's answers. `truth` has a class for each image, or its tags."""
    shown = with_progress("Scoring the model", scores_of(file, images, **given), len(images))
    rows = (refuse_damaged([row])[0] for row in shown)
    if isinstance(rule, LabelRule):
        return evaluate_labels(rule, np.stack([row.probabilities for row in rows]), truth)
    found = [
        (
            row.probabilities.argmax(),
            _decision(file, rule, rule.masses(row.probabilities[None]), row.familiarity),
            row.anomaly,
        )
        for row in rows
    ]
    best, decisions, anomalies = map(np.array, zip(*found, strict=True))
    return evaluate(rule, best, decisions, truth, None if rule.normal is None else anomalies)


def scores_of(file: ModelFile, images: Sequence[Source], **given: Any) -> Iterator[Scores | Damaged]:
    """Run the file on each image. `given` overrides its preprocessing."""
    recipe = replace(file.preprocessing, **{name: value for name, value in given.items() if value})
    has = {
        "anomaly": file.description.get("normal") is not None,
        "evidence": file.description.get("evidence"),
    }
    outputs = [name for name in Scores._fields if has.get(name, True)]
    if len(images) < _FEWEST_FOR_THE_CACHE:
        rows = file.run(images, outputs, recipe)
    else:
        from labelwarp.model_file.cached import run_with_cache

        rows = run_with_cache(file, images, outputs, recipe)
    return (
        row if isinstance(row, Damaged) else Scores(**dict(zip(outputs, row, strict=True))) for row in rows
    )


def _decision(file: ModelFile, rule: DecisionRule, masses: np.ndarray, familiarity: np.ndarray | None) -> int:
    """Apply the rule to one image. Where nothing is likely enough, version 1 answers the likeliest class."""
    decision = int(rule.decide(masses, familiarity)[0])
    if file.is_version_1 and rule.answers[int(rule.decide(masses)[0])] is None:
        is_unlike = familiarity is not None and rule.is_unlike(familiarity)
        return decision if is_unlike else int(masses[0, : len(rule.classes)].argmax())
    return decision


def _distances(file: ModelFile) -> np.ndarray:
    from labelwarp.taxonomy.metrics import class_distances

    taxonomy, nodes = metadata.read_taxonomy(file.properties)
    if taxonomy is None or None in nodes:
        raise LabelwarpError(
            f"Not every class of {file.name} has a place in a taxonomy, so risks are unknown. "
            "Predict without least risk."
        )
    return class_distances(taxonomy, [node for node in nodes if node is not None]).astype(np.float32)
