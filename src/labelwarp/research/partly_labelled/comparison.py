"""All arms on the same images, with the paired difference of each pair that answers a question."""

import torch
from torch import nn

from labelwarp.research.evaluation import exhibits
from labelwarp.research.evaluation.intervals import paired_differences
from labelwarp.research.evaluation.protocol import shared_protocol
from labelwarp.research.evaluation.warp_effect import warp_effect
from labelwarp.research.partly_labelled import pictures
from labelwarp.research.partly_labelled.arms import Arm, Scorer
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.results import (
    METRICS_VERSION,
    ClassVectors,
    Comparison,
    Evaluation,
    Exhibits,
    Protocol,
)
from labelwarp.research.settings import EvaluateSettings
from labelwarp.research.training.weights import Weights


@torch.no_grad()
def compare_arms(
    scorer: Scorer, control: Weights, tuned: Weights, pretrained: Weights | None, settings: EvaluateSettings
) -> Evaluation:
    model = PartlyLabelledModel.from_weights(control, scorer.store.device)
    arms = {"baseline": scorer.score(model, scorer.features(model.backbone), nn.Identity())}
    pairs = []
    name = "".join(tuned.description["additions"]) or "baseline"
    if pretrained is not None:
        before = PartlyLabelledModel.from_weights(pretrained, scorer.store.device)
        arms["pretrained"] = scorer.score(before, scorer.features(before.backbone), nn.Identity())
        pairs += [("pretrained", "baseline"), (name, "pretrained")]
    if name != "baseline":
        model = PartlyLabelledModel.from_weights(tuned, scorer.store.device)
        features = scorer.features(model.backbone)
        arms[name] = scorer.score(model, features, model.frozen_warp())
        pairs.append((name, "baseline"))
        if model.warping is not None and settings.whitening_control and not model.warping.layer.symmetric:
            arms["whitening"] = scorer.score(model, features, model.warping.frozen(whitening=True))
            pairs += [("whitening", "baseline"), (name, "whitening")]

    compiled = tuned.description["compiled"]
    metrics = {"format_version": METRICS_VERSION, **arms[name].metrics, "compiled": compiled}
    if model.warping is not None:  # after `metrics`, whose keys do not depend on the warp
        effect = warp_effect(model.warping, features.scored, scorer.taxonomy, model.classes)
        arms[name].metrics["warp"] = effect
    shown = _exhibits(scorer, model, {key: arms[key] for key in ("baseline", name)})
    comparison = Comparison(
        arms={key: arm.metrics for key, arm in arms.items()},
        differences=paired_differences({key: arm.samples for key, arm in arms.items()}, pairs),
        protocol=_protocol(scorer, tuned, shown["class_vectors"]),
    )
    return Evaluation(metrics, comparison, shown)


def _exhibits(scorer: Scorer, model: PartlyLabelledModel, arms: dict[str, Arm]) -> Exhibits:
    """`model` is that of the last of `arms`."""
    images, rows, truth, taxonomy = scorer.store.images.images, scorer.rows, scorer.truth, scorer.taxonomy
    *_, exported = arms.values()
    return {
        **exhibits.of_predictions(images, rows, truth, exported.probabilities, model.classes, taxonomy),
        "counts": pictures.counts(
            model.classes, truth, {key: arm.probabilities for key, arm in arms.items()}
        ),
        "embedding": pictures.embedding(truth, {key: arm.features for key, arm in arms.items()}),
        "class_vectors": pictures.class_vectors(model, taxonomy),
        "generated": pictures.generated(model, images, rows, truth),
    }


def _protocol(scorer: Scorer, tuned: Weights, class_vectors: ClassVectors | None) -> Protocol:
    parts = ("labelled", "coarse", "unlabelled", "validation", "test")
    return {
        "images": {name: len(getattr(scorer.split, name)) for name in parts},
        "classes": len(scorer.split.classes),
        **shared_protocol(tuned, scorer.taxonomy),
        "switch_step": tuned.description.get("switch_step"),
        "class_vector_correlation": class_vectors["correlation"] if class_vectors else None,
    }
