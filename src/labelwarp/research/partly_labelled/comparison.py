"""Scoring every arm on the same held-out images, with the paired differences that answer a question."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.data.store import ImageStore, to_device
from labelwarp.research.evaluation import exhibits
from labelwarp.research.evaluation.diagnostics import shared_protocol, warp_effect
from labelwarp.research.evaluation.intervals import half_width, paired_differences
from labelwarp.research.losses import variational
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.partly_labelled import pictures
from labelwarp.research.partly_labelled.linear import logit_temperature
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.partly_labelled.pictures import judge_samples
from labelwarp.research.partly_labelled.split import LabelSplit
from labelwarp.research.results import (
    METRICS_VERSION,
    ArmMetrics,
    ClassVectors,
    Comparison,
    Exhibits,
    RunEvaluation,
    RunProtocol,
)
from labelwarp.research.settings import EvaluateSettings
from labelwarp.research.training.embedding import Embed
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.metrics import class_distances, hierarchical_metrics

_DECODED_AT_ONCE = 256


class HeldOutFeatures(NamedTuple):
    validation: Tensor
    scored: Tensor


class HeldOutArm(NamedTuple):
    metrics: ArmMetrics
    samples: dict[str, np.ndarray]  # a value for each image, for paired differences
    features: Tensor
    probabilities: np.ndarray


@dataclass(eq=False, kw_only=True)
class HeldOutScorer:
    """Scores one arm at a time, on held-out images that all arms share."""

    store: ImageStore
    embedder: Callable[[Backbone], Embed]
    split: LabelSplit
    taxonomy: Taxonomy
    rows: np.ndarray  # which are scored
    pixel_deviation: float
    seed: int

    def __post_init__(self) -> None:
        self.truth = self.split.truth(self.store.images, self.rows)
        self._nodes = self.taxonomy.match(self.split.names(self.store.images))

    def features(self, backbone: Backbone) -> HeldOutFeatures:
        embed = self.embedder(backbone)
        return HeldOutFeatures(embed(self.split.validation), embed(self.rows))

    def score(self, model: PartlyLabelledModel, features: HeldOutFeatures, warp: nn.Module) -> HeldOutArm:
        from sklearn.metrics import recall_score

        warped = warp(features.scored)
        logits = model.classifier(warped)
        # As in the exported classifier, whose least-risk class depends on it.
        temperature = logit_temperature(
            model.classifier(warp(features.validation)).cpu().numpy(),
            self.split.truth(self.store.images, self.split.validation),
        )
        probabilities = (logits / temperature).softmax(dim=1).cpu().numpy()
        predicted = probabilities.argmax(axis=1)
        right = 100.0 * (predicted == self.truth)
        risks = probabilities @ class_distances(self.taxonomy, self._nodes)
        samples = {"top1": right}
        metrics: ArmMetrics = {
            "accuracy": {"top1": round(float(right.mean()), 2)},
            "interval": {"top1": half_width(right)},
            "mean_class_accuracy": round(
                100 * recall_score(self.truth, predicted, labels=np.unique(self.truth), average="macro"), 2
            ),
            "hierarchy": self._hierarchy(probabilities),
            "least_risk": {
                "accuracy": round(100 * float((risks.argmin(axis=1) == self.truth).mean()), 2),
                **self._hierarchy(-risks),
            },
        }
        if model.generator is not None:
            samples["negative_elbo"] = self._negative_elbo(model, features.scored, logits)
            nats = float(samples["negative_elbo"].mean())
            metrics["negative_elbo"] = {
                "nats_per_image": round(nats, 1),
                "bits_per_dimension": round(nats / model.generator.pixel_count / math.log(2), 4),
            }
            metrics["samples"] = judge_samples(model, self.store, self.split, self.rows, self.seed)
        return HeldOutArm(metrics, samples, warped, probabilities)

    def _hierarchy(self, scores: np.ndarray) -> dict[str, float]:
        found = hierarchical_metrics(self.taxonomy, self._nodes, scores, self.truth)
        return {name: round(value, 3) for name, value in found.items()}

    def _negative_elbo(self, model: PartlyLabelledModel, features: Tensor, logits: Tensor) -> np.ndarray:
        """An unbiased estimate of −ELBO_U for each image, from one draw of z and one of the class."""
        generator = model.generator
        assert generator is not None
        rng, bounds = np.random.default_rng(self.seed), []
        for start in range(0, len(self.rows), _DECODED_AT_ONCE):
            part = slice(start, start + _DECODED_AT_ONCE)
            shape = (len(logits[part]), generator.latent)
            normal, gumbel = (
                to_device(noise.astype(np.float32), logits.device)
                for noise in (rng.standard_normal(shape), rng.gumbel(size=logits[part].shape))
            )
            classes = functional.one_hot((logits[part] + gumbel).argmax(dim=1), logits.shape[1]).float()
            images = self.store[self.rows[part]]
            (cost,) = model.image_costs(images, features[part], classes[None], normal, self.pixel_deviation)
            bounds.append(variational.unlabelled_bound(cost, logits[part]))
        return torch.cat(bounds).double().cpu().numpy()


@torch.no_grad()
def compare_arms(
    scorer: HeldOutScorer,
    control: Weights,
    tuned: Weights,
    pretrained: Weights | None,
    settings: EvaluateSettings,
) -> RunEvaluation:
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
    return RunEvaluation(metrics, comparison, shown)


def _exhibits(scorer: HeldOutScorer, model: PartlyLabelledModel, arms: dict[str, HeldOutArm]) -> Exhibits:
    """Collect what the report draws. `model` is the network of the last of `arms`."""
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


def _protocol(scorer: HeldOutScorer, tuned: Weights, class_vectors: ClassVectors | None) -> RunProtocol:
    parts = ("labelled", "coarse", "unlabelled", "validation", "test")
    return {
        "images": {name: len(getattr(scorer.split, name)) for name in parts},
        "classes": len(scorer.split.classes),
        **shared_protocol(tuned, scorer.taxonomy),
        "switch_step": tuned.description.get("switch_step"),
        "class_vector_correlation": class_vectors["correlation"] if class_vectors else None,
    }
