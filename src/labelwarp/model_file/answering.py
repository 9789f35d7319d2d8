"""From a model file's outputs to an answer for each image."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import Damaged, Source, name_of, refuse_damaged
from labelwarp.model_file import metadata
from labelwarp.model_file.predictions import Guess, Prediction, likeliest
from labelwarp.model_file.running import ModelFile, Rows, with_progress
from labelwarp.validation.decision import DecisionRule

_FEWEST_FOR_THE_CACHE = 8  # images: fewer are encoded sooner than the file is cut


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
    distances = _distances(file) if least_risk else None

    def prediction(image: Path, probabilities: np.ndarray, in_distribution: np.ndarray) -> Prediction:
        top = likeliest(probabilities, rule.classes, top_k, distances)
        unlike = bool(rule.is_unlike(in_distribution))
        decision, mass = _decision(file, rule, probabilities)
        answer = None if (name := rule.answers[decision]) is None else Guess(name, mass)
        ancestor = answer if decision >= len(rule.classes) else None
        answer = None if unlike else ancestor or (answer and top[0])
        every = dict(zip(rule.classes, probabilities.tolist(), strict=True)) if all_probabilities else None
        return Prediction(image, top, ancestor, unlike, answer, every)

    return (
        row if isinstance(row, Damaged) else prediction(name_of(images[at], at), *row)
        for at, row in enumerate(_scores(file, images))
    )


def numbered_answers(
    file: ModelFile, rule: DecisionRule, images: Sequence[Source], **given: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Give each image's likeliest class and its decision, (n,) each. `given` overrides the preprocessing."""
    answers, unknown = [], len(rule.answers) - 1
    for row in with_progress("Scoring the model", _scores(file, images, **given), len(images)):
        ((probabilities, in_distribution),) = refuse_damaged([row])
        decision = unknown if rule.is_unlike(in_distribution) else _decision(file, rule, probabilities)[0]
        answers.append((probabilities.argmax(), decision))
    best, decisions = np.array(answers).T
    return best, decisions


def _scores(file: ModelFile, images: Sequence[Source], **given: Any) -> Iterator[Rows | Damaged]:
    """Yield each image's probabilities and in-distribution score."""
    recipe = replace(file.preprocessing, **{name: value for name, value in given.items() if value})
    outputs = ["probabilities", "familiarity"]
    if len(images) < _FEWEST_FOR_THE_CACHE:
        return file.run(images, outputs, recipe)
    from labelwarp.model_file.cached import run_with_cache

    return run_with_cache(file, images, outputs, recipe)


def _decision(file: ModelFile, rule: DecisionRule, probabilities: np.ndarray) -> tuple[int, float]:
    """Apply the rule to one image. Where nothing is likely enough, version 1 answers the likeliest class."""
    masses = rule.masses(probabilities[None])
    decision = int(rule.decide(masses)[0])
    if file.is_version_1 and rule.answers[decision] is None:
        decision = int(probabilities.argmax())
    return decision, min(float(masses[0, decision]), 1.0)


def _distances(file: ModelFile) -> np.ndarray:
    from labelwarp.taxonomy.metrics import class_distances

    taxonomy, nodes = metadata.read_taxonomy(file.properties)
    if taxonomy is None or None in nodes:
        raise LabelwarpError(
            f"Not every class of {file.name} has a place in a taxonomy, so risks are unknown. "
            "Predict without least risk."
        )
    return class_distances(taxonomy, [node for node in nodes if node is not None]).astype(np.float32)
