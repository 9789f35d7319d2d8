"""All arms on shared episodes, with the paired difference of each pair that answers a question."""

from functools import partial

import numpy as np
import torch
from tqdm import tqdm

from labelwarp.research.evaluation import exhibits
from labelwarp.research.evaluation.intervals import paired_differences
from labelwarp.research.evaluation.protocol import shared_protocol
from labelwarp.research.evaluation.warp_effect import warp_effect
from labelwarp.research.fewshot.arms import Arm, Features, Scorer
from labelwarp.research.fewshot.model import FewShotModel
from labelwarp.research.results import (
    METRICS_VERSION,
    Comparison,
    Differences,
    Evaluation,
    Exhibits,
    Protocol,
)
from labelwarp.research.settings import EvaluateSettings
from labelwarp.research.training.weights import Weights

# Besides each arm against the baseline.
_FURTHER_PAIRS = [
    ("+W+T", "+T"),
    ("+W+T", "+W"),
    ("+W", "pretrained"),
    ("+W", "whitening"),
    ("+T", "shuffled"),
]


@torch.no_grad()
def compare_arms(
    scorer: Scorer, control: Weights, tuned: Weights, pretrained: Weights | None, settings: EvaluateSettings
) -> Evaluation:
    taxonomy, device = scorer.taxonomy, scorer.store.device
    plain = scorer.features(FewShotModel.from_weights(control, device).backbone)
    plans = {"baseline": partial(scorer.score, plain), "+T": partial(scorer.score, plain, taxonomy)}
    if pretrained is not None:
        before = FewShotModel.from_weights(pretrained, device).backbone
        plans["pretrained"] = partial(scorer.score, scorer.features(before))
    model, exported = FewShotModel.from_weights(tuned, device), plain
    if model.warping is not None:
        unwarped = scorer.features(model.backbone)
        exported = unwarped.through(model.warping.frozen())
        plans |= {"+W": partial(scorer.score, exported), "+W+T": partial(scorer.score, exported, taxonomy)}
        if settings.whitening_control and not model.warping.layer.symmetric:
            plans["whitening"] = partial(scorer.score, unwarped.through(model.warping.frozen(whitening=True)))
    if settings.shuffled_control:
        shuffled = taxonomy.shuffled([scorer.nodes[label] for label in scorer.classes], scorer.seed)
        plans["shuffled"] = partial(scorer.with_shuffled_texts().score, plain, shuffled)
    arms = {name: score() for name, score in tqdm(plans.items(), desc="evaluate", unit="arm")}

    without_prior, with_prior = ("+W", "+W+T") if "+W" in arms else ("baseline", "+T")
    metrics = {
        "format_version": METRICS_VERSION,
        **arms[without_prior].metrics,
        "with_prior": arms[with_prior].metrics,
        "compiled": tuned.description["compiled"],
    }
    if model.warping is not None:  # after `metrics`, whose keys do not depend on the warp
        effect = warp_effect(model.warping, unwarped.scored, taxonomy, scorer.images.classes)
        arms["+W"].metrics["warp"] = effect
    comparison = Comparison(
        arms={name: arm.metrics for name, arm in arms.items()},
        differences=_differences(arms),
        protocol=_protocol(scorer, tuned),
    )
    return Evaluation(metrics, comparison, _exhibits(scorer, arms[with_prior], exported))


def _exhibits(scorer: Scorer, arm: Arm, features: Features) -> Exhibits:
    """Of the classifier that is exported, on the held-out images."""
    if arm.classifier is None:
        return {}
    images, taxonomy = scorer.images, scorer.taxonomy
    classes = [images.classes[label] for label in scorer.classes]
    truth = np.searchsorted(scorer.classes, images.labels[scorer.held_out])
    probabilities = arm.classifier.head.probabilities(features.held_out.cpu().numpy())
    return exhibits.of_predictions(images.images, scorer.held_out, truth, probabilities, classes, taxonomy)


def _differences(arms: dict[str, Arm]) -> Differences:
    samples = {name: arm.samples for name, arm in arms.items()}
    pairs = [(name, "baseline") for name in arms if name != "baseline"] + _FURTHER_PAIRS
    if nearest_mean := arms["baseline"].nearest_mean:
        samples["nearest_mean"] = nearest_mean
        pairs += [(name, "nearest_mean") for name in arms]
    return paired_differences(samples, pairs)


def _protocol(scorer: Scorer, tuned: Weights) -> Protocol:
    split, labels = scorer.split, scorer.images.labels
    parts = {name: getattr(split, name) for name in ("train", "validation", "test", "gallery")}
    parts["held_out"] = scorer.held_out
    return {
        "ways": scorer.scored.shape.ways,
        "queries": scorer.scored.shape.queries,
        "images": {name: len(rows) for name, rows in parts.items()},
        "classes": {name: len(np.unique(labels[rows])) for name, rows in parts.items()},
        "rare_classes": len(split.rare_classes),
        **shared_protocol(tuned, scorer.taxonomy),
    }
