"""All arms on the same images, with the paired difference of each pair that answers a question."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.data.label_split import LabelSplit
from labelwarp.research.data.store import ImageStore, to_device
from labelwarp.research.losses import variational
from labelwarp.research.prototypes.linear import logit_temperature
from labelwarp.research.tasks import exhibits
from labelwarp.research.tasks.embedding import embedder
from labelwarp.research.tasks.interface import METRICS_VERSION, Context, Evaluation
from labelwarp.research.tasks.intervals import half_width, paired_differences
from labelwarp.research.tasks.partly_labelled import pictures
from labelwarp.research.tasks.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.tasks.protocol import shared_protocol
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.metrics import class_distances, hierarchical_metrics

_DECODED_AT_ONCE = 256
_PIXEL_VALUES = 3 * 32 * 32


class Features(NamedTuple):
    validation: Tensor
    scored: Tensor


class Arm(NamedTuple):
    metrics: dict[str, Any]
    samples: dict[str, np.ndarray]  # a value for each image, for paired differences
    features: Tensor
    probabilities: np.ndarray


@torch.no_grad()
def compare_arms(
    context: Context, split: LabelSplit, control: Weights, tuned: Weights, taxonomy: Taxonomy
) -> Evaluation:
    settings, scorer = context.settings, _Scorer(context, split, taxonomy)
    model = PartlyLabelledModel.from_weights(control, context.device)
    arms = {"baseline": scorer.score(model, scorer.features(model), nn.Identity())}
    pairs = []
    name = "".join(tuned.description["additions"]) or "baseline"
    if name != "baseline":
        model = PartlyLabelledModel.from_weights(tuned, context.device)
        features = scorer.features(model)
        arms[name] = scorer.score(model, features, model.frozen_warp())
        pairs.append((name, "baseline"))
        if model.warping is not None and settings.evaluate.whitening_control:
            arms["whitening"] = scorer.score(model, features, model.warping.frozen(whitening=True))
            pairs += [("whitening", "baseline"), (name, "whitening")]

    class_vectors = pictures.class_vectors(model, taxonomy)
    protocol = _protocol(context, split, tuned, taxonomy)
    protocol["class_vector_correlation"] = class_vectors and class_vectors["correlation"]
    differences = paired_differences({key: arm.samples for key, arm in arms.items()}, pairs)
    shown = {key: arms[key] for key in ("baseline", name)}
    images, truth, probabilities = context.images.images, scorer.truth, arms[name].probabilities
    return Evaluation(
        {"format_version": METRICS_VERSION, **arms[name].metrics, "compiled": tuned.description["compiled"]},
        {
            "arms": {key: arm.metrics for key, arm in arms.items()},
            "differences": differences,
            "protocol": protocol,
        },
        {
            **exhibits.of_predictions(images, scorer.rows, truth, probabilities, model.classes, taxonomy),
            "counts": pictures.counts(
                model.classes, truth, {key: arm.probabilities for key, arm in shown.items()}
            ),
            "embedding": pictures.embedding(truth, {key: arm.features for key, arm in shown.items()}),
            "class_vectors": class_vectors,
            "generated": pictures.generated(model, images, scorer.rows, truth),
        },
    )


class _Scorer:
    def __init__(self, context: Context, split: LabelSplit, taxonomy: Taxonomy) -> None:
        self.rows: np.ndarray = getattr(split, context.settings.evaluate.part)
        self.truth = split.truth(context.images, self.rows)
        self._context, self._split, self._taxonomy = context, split, taxonomy
        self._nodes = taxonomy.match(split.names(context.images))
        self._store = ImageStore(context.images.images, context.device)

    def features(self, model: PartlyLabelledModel) -> Features:
        embed = embedder(self._context, self._split, model.backbone, self._store)
        return Features(embed(self._split.validation), embed(self.rows))

    def score(self, model: PartlyLabelledModel, features: Features, warp: nn.Module) -> Arm:
        warped = warp(features.scored)
        logits = model.classifier(warped)
        # As in the exported classifier, whose least-risk class depends on it.
        temperature = logit_temperature(
            model.classifier(warp(features.validation)).cpu().numpy(),
            self._split.truth(self._context.images, self._split.validation),
        )
        probabilities = (logits / temperature).softmax(dim=1).cpu().numpy()
        right = 100.0 * (probabilities.argmax(axis=1) == self.truth)
        sizes = np.bincount(self.truth)
        risks = probabilities @ class_distances(self._taxonomy, self._nodes)
        samples = {"top1": right}
        metrics: dict[str, Any] = {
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
                "bits_per_dimension": round(nats / _PIXEL_VALUES / math.log(2), 4),
            }
        return Arm(metrics, samples, warped, probabilities)

    def _hierarchy(self, scores: np.ndarray) -> dict[str, float]:
        found = hierarchical_metrics(self._taxonomy, self._nodes, scores, self.truth)
        return {name: round(value, 3) for name, value in found.items()}

    def _negative_elbo(self, model: PartlyLabelledModel, features: Tensor, logits: Tensor) -> np.ndarray:
        """An unbiased estimate of −ELBO_U for each image, from one draw of z and one of the class."""
        generator, settings = model.generator, self._context.settings
        assert generator is not None
        rng, bounds = np.random.default_rng(settings.split.seed), []
        for start in range(0, len(self.rows), _DECODED_AT_ONCE):
            part = slice(start, start + _DECODED_AT_ONCE)
            q = generator.posterior(features[part])
            normal, gumbel = (
                to_device(noise.astype(np.float32), logits.device)
                for noise in (rng.standard_normal(q.mean.shape), rng.gumbel(size=logits[part].shape))
            )
            classes = functional.one_hot((logits[part] + gumbel).argmax(dim=1), logits.shape[1]).float()
            means = generator.decoder(model.codes(q.sample(normal), classes)).sigmoid()
            pixels = generator.decoder.target(self._store[self.rows[part]])
            cost = variational.pixel_cost(means, pixels, settings.learner.pixel_deviation)
            bounds.append(variational.unlabelled_bound(cost, q, logits[part]))
        return torch.cat(bounds).double().cpu().numpy()


def _protocol(context: Context, split: LabelSplit, tuned: Weights, taxonomy: Taxonomy) -> dict[str, Any]:
    """What was settled while running, and so is not in the settings."""
    return {
        "images": {
            name: len(getattr(split, name))
            for name in ("labelled", "coarse", "unlabelled", "validation", "test")
        },
        "classes": len(split.classes),
        **shared_protocol(tuned, taxonomy),
        "switch_step": tuned.description["switch_step"],
    }
