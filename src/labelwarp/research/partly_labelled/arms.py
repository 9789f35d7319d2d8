"""Scoring one arm: a network, with or without a warp, on held-out images."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.data.store import ImageStore, to_device
from labelwarp.research.evaluation.intervals import half_width
from labelwarp.research.losses import variational
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.partly_labelled.linear import logit_temperature
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.partly_labelled.samples import judge_samples
from labelwarp.research.partly_labelled.split import LabelSplit
from labelwarp.research.results import ArmMetrics
from labelwarp.research.training.embedding import Embed
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.metrics import class_distances, hierarchical_metrics

_DECODED_AT_ONCE = 256


class Features(NamedTuple):
    validation: Tensor
    scored: Tensor


class Arm(NamedTuple):
    metrics: ArmMetrics
    samples: dict[str, np.ndarray]  # a value for each image, for paired differences
    features: Tensor
    probabilities: np.ndarray


@dataclass(eq=False, kw_only=True)
class Scorer:
    """What all arms share."""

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

    def features(self, backbone: Backbone) -> Features:
        embed = self.embedder(backbone)
        return Features(embed(self.split.validation), embed(self.rows))

    def score(self, model: PartlyLabelledModel, features: Features, warp: nn.Module) -> Arm:
        warped = warp(features.scored)
        logits = model.classifier(warped)
        # As in the exported classifier, whose least-risk class depends on it.
        temperature = logit_temperature(
            model.classifier(warp(features.validation)).cpu().numpy(),
            self.split.truth(self.store.images, self.split.validation),
        )
        probabilities = (logits / temperature).softmax(dim=1).cpu().numpy()
        right = 100.0 * (probabilities.argmax(axis=1) == self.truth)
        sizes = np.bincount(self.truth)
        risks = probabilities @ class_distances(self.taxonomy, self._nodes)
        samples = {"top1": right}
        metrics: ArmMetrics = {
            "accuracy": {"top1": round(float(right.mean()), 2)},
            "interval": {"top1": half_width(right)},
            "mean_class_accuracy": round(
                float((np.bincount(self.truth, right)[sizes > 0] / sizes[sizes > 0]).mean()), 2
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
        return Arm(metrics, samples, warped, probabilities)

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
