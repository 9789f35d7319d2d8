"""Scoring every arm on the same held-out images, with the paired differences that answer a question."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from labelwarp.research.data.store import to_device
from labelwarp.research.evaluation.diagnostics import of_predictions
from labelwarp.research.evaluation.scorer import (
    Arm,
    Features,
    Network,
    Scorer,
    accuracy_metrics,
    paired_differences,
)
from labelwarp.research.losses import variational
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.partly_labelled import pictures
from labelwarp.research.partly_labelled.linear import logit_temperature
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.partly_labelled.split import LabelSplit
from labelwarp.research.results import ArmMetrics, Differences, Exhibits, RunProtocol
from labelwarp.taxonomy.metrics import class_distances, hierarchical_metrics

_DECODED_AT_ONCE = 256


@dataclass
class HeldOutArm(Arm):
    probabilities: np.ndarray


@dataclass(eq=False)
class HeldOutScorer(Scorer[PartlyLabelledModel, LabelSplit, HeldOutArm]):
    def __post_init__(self) -> None:
        self.rows, self.seed = getattr(self.split, self.settings.evaluate.part), self.settings.split.seed
        self.truth = self.split.truth(self.store.images, self.rows)
        self._nodes = self.taxonomy.match(self.split.names(self.store.images))

    def features(self, backbone: Backbone) -> Features:
        embed = self.embedder(backbone)
        return {"validation": embed(self.split.validation), "scored": embed(self.rows)}

    def score(self, network: Network[PartlyLabelledModel]) -> HeldOutArm:
        from sklearn.metrics import recall_score

        model = network.model
        logits = model.classifier(network.features["scored"])
        # As in the exported classifier, whose least-risk class depends on it.
        temperature = logit_temperature(
            model.classifier(network.features["validation"]).cpu().numpy(),
            self.split.truth(self.store.images, self.split.validation),
        )
        probabilities = (logits / temperature).softmax(dim=1).cpu().numpy()
        predicted = probabilities.argmax(axis=1)
        risks = probabilities @ class_distances(self.taxonomy, self._nodes)
        samples = {"top1": 100.0 * (predicted == self.truth)}
        recall = recall_score(self.truth, predicted, labels=np.unique(self.truth), average="macro")
        metrics: ArmMetrics = {
            **accuracy_metrics(samples),
            "mean_class_accuracy": round(100 * recall, 2),
            "hierarchy": self._hierarchy(probabilities),
            "least_risk": {
                "accuracy": round(100 * float((risks.argmin(axis=1) == self.truth).mean()), 2),
                **self._hierarchy(-risks),
            },
        }
        if model.generator is not None:
            samples["negative_elbo"] = self._negative_elbo(model, network.unwarped["scored"], logits)
            nats = float(samples["negative_elbo"].mean())
            metrics["negative_elbo"] = {
                "nats_per_image": round(nats, 1),
                "bits_per_dimension": round(nats / model.generator.pixel_count / math.log(2), 4),
            }
            metrics["samples"] = pictures.judge_samples(model, self.store, self.split, self.rows, self.seed)
        return HeldOutArm(metrics, samples, probabilities)

    def differences(self, arms: dict[str, HeldOutArm], tuned: str) -> Differences:
        pairs = [("pretrained", "baseline"), (tuned, "pretrained")]
        if tuned != "baseline":
            pairs += [(tuned, "baseline"), ("whitening", "baseline"), (tuned, "whitening")]
        return paired_differences({name: arm.samples for name, arm in arms.items()}, pairs)

    def protocol(self, tuned: HeldOutArm, facts: dict[str, Any]) -> RunProtocol:
        parts, effect = ("labelled", "coarse", "unlabelled", "validation", "test"), tuned.metrics.get("warp")
        return {
            "images": {name: len(getattr(self.split, name)) for name in parts},
            "classes": len(self.split.classes),
            **self.shared_protocol(facts),
            "switch_step": facts.get("switch_step"),
            "class_vector_correlation": effect.get("tree_correlation") if effect else None,
        }

    def exhibits(
        self, arms: dict[str, HeldOutArm], networks: dict[str, Network[PartlyLabelledModel]], tuned: str
    ) -> Exhibits:
        images, rows, truth, model = self.store.images.images, self.rows, self.truth, networks[tuned].model
        probabilities = {name: arms[name].probabilities for name in ("baseline", tuned)}
        features = {name: networks[name].features["scored"] for name in ("baseline", tuned)}
        return {
            **of_predictions(images, rows, truth, probabilities[tuned], model.classes, self.taxonomy),
            "counts": pictures.counts(model.classes, truth, probabilities),
            "embedding": pictures.embedding(truth, features),
            "class_vectors": pictures.class_vectors(model, self.taxonomy),
            "generated": pictures.generated(model, images, rows, truth),
        }

    def _hierarchy(self, scores: np.ndarray) -> dict[str, float]:
        found = hierarchical_metrics(self.taxonomy, self._nodes, scores, self.truth)
        return {name: round(value, 3) for name, value in found.items()}

    def _negative_elbo(self, model: PartlyLabelledModel, features: Tensor, logits: Tensor) -> np.ndarray:
        """An unbiased estimate of −ELBO_U for each image, from one draw of z and one of the class."""
        generator = model.generator
        assert generator is not None
        rng, deviation, bounds = np.random.default_rng(self.seed), self.settings.learner.pixel_deviation, []
        for start in range(0, len(self.rows), _DECODED_AT_ONCE):
            part = slice(start, start + _DECODED_AT_ONCE)
            shape = (len(logits[part]), generator.latent)
            normal, gumbel = (
                to_device(noise.astype(np.float32), logits.device)
                for noise in (rng.standard_normal(shape), rng.gumbel(size=logits[part].shape))
            )
            classes = functional.one_hot((logits[part] + gumbel).argmax(dim=1), logits.shape[1]).float()
            images = self.store[self.rows[part]]
            (cost,) = model.image_costs(images, features[part], classes[None], normal, deviation)
            bounds.append(variational.unlabelled_bound(cost, logits[part]))
        return torch.cat(bounds).double().cpu().numpy()
