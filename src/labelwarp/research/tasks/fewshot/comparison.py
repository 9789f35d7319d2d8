"""All arms on shared episodes, with the paired difference of each pair that answers a question."""

from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from labelwarp.research.data.splits import FewShotSplit
from labelwarp.research.data.store import ImageStore
from labelwarp.research.tasks import exhibits
from labelwarp.research.tasks.embedding import embedder
from labelwarp.research.tasks.fewshot.arms import Arm, Features, Scorer
from labelwarp.research.tasks.fewshot.model import FewShotModel
from labelwarp.research.tasks.interface import METRICS_VERSION, Context, Evaluation
from labelwarp.research.tasks.intervals import Differences, paired_differences
from labelwarp.research.tasks.protocol import shared_protocol
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy

# Besides each arm against the baseline.
_FURTHER_PAIRS = [("+W+T", "+T"), ("+W+T", "+W"), ("+W", "whitening"), ("+T", "shuffled")]


@torch.no_grad()
def compare_arms(
    context: Context, split: FewShotSplit, control: Weights, tuned: Weights, taxonomy: Taxonomy
) -> Evaluation:
    settings = context.settings
    scorer = Scorer(context, split, taxonomy)
    store = ImageStore(context.images.images, context.device)

    def features_of(model: FewShotModel) -> Features:
        return scorer.features(embedder(context, split, model.backbone, store))

    plain = features_of(FewShotModel.from_weights(control, context.device))
    plans: dict[str, tuple[Features, Taxonomy | None]] = {"baseline": (plain, None), "+T": (plain, taxonomy)}
    model = FewShotModel.from_weights(tuned, context.device)
    if model.warping is not None:
        unwarped = features_of(model)
        warped = unwarped.through(model.warping.frozen())
        plans |= {"+W": (warped, None), "+W+T": (warped, taxonomy)}
        if settings.evaluate.whitening_control:
            plans["whitening"] = (unwarped.through(model.warping.frozen(whitening=True)), None)
    if settings.evaluate.shuffled_control:
        plans["shuffled"] = (
            plain,
            taxonomy.shuffled(taxonomy.match(context.images.classes), settings.split.seed),
        )
    arms = {name: scorer.score(*plan) for name, plan in tqdm(plans.items(), desc="evaluate", unit="arm")}

    without_prior, with_prior = ("+W", "+W+T") if "+W" in arms else ("baseline", "+T")
    metrics = {
        "format_version": METRICS_VERSION,
        **arms[without_prior].metrics,
        "with_prior": arms[with_prior].metrics,
        "compiled": tuned.description["compiled"],
    }
    comparison = {
        "arms": {name: arm.metrics for name, arm in arms.items()},
        "differences": _differences(arms),
        "protocol": _protocol(context, split, scorer, tuned, taxonomy),
    }
    return Evaluation(
        metrics, comparison, _exhibits(context, scorer, arms[with_prior], plans[with_prior][0], taxonomy)
    )


def _exhibits(
    context: Context, scorer: Scorer, arm: Arm, features: Features, taxonomy: Taxonomy
) -> dict[str, Any]:
    """Of the classifier that is exported, on the held-out images."""
    if arm.classifier is None:
        return {}
    images = context.images
    present = np.unique(images.labels[scorer.gallery])
    classes = [images.classes[label] for label in present]
    truth = np.searchsorted(present, images.labels[scorer.held_out])
    probabilities = arm.classifier.probabilities(features.held_out.cpu().numpy())
    return exhibits.of_predictions(images.images, scorer.held_out, truth, probabilities, classes, taxonomy)


def _differences(arms: dict[str, Arm]) -> Differences:
    samples = {name: arm.samples for name, arm in arms.items()}
    pairs = [(name, "baseline") for name in arms if name != "baseline"] + _FURTHER_PAIRS
    if nearest_mean := arms["baseline"].nearest_mean:
        samples["nearest_mean"] = nearest_mean
        pairs += [(name, "nearest_mean") for name in arms]
    return paired_differences(samples, pairs)


def _protocol(
    context: Context, split: FewShotSplit, scorer: Scorer, tuned: Weights, taxonomy: Taxonomy
) -> dict[str, Any]:
    """What was settled while running, and so is not in the settings."""
    labels = context.images.labels
    parts = {name: getattr(split, name) for name in ("train", "validation", "test", "gallery")}
    parts["held_out"] = scorer.held_out
    return {
        "ways": scorer.scored.shape.ways,
        "queries": scorer.scored.shape.queries,
        "images": {name: len(rows) for name, rows in parts.items()},
        "classes": {name: len(np.unique(labels[rows])) for name, rows in parts.items()},
        "rare_classes": len(split.rare_classes),
        **shared_protocol(tuned, taxonomy),
    }
