"""The learners, each a list of losses that are added up."""

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from labelwarp.research.losses import labels
from labelwarp.research.partly_labelled import generative
from labelwarp.research.partly_labelled.batch import Batch, Loss


def cross_entropy(batch: Batch) -> Tensor:
    return functional.cross_entropy(batch.labelled.logits, batch.labels)


def coarse_labels(batch: Batch) -> Tensor:
    view, allowed = batch.coarse()
    return labels.coarse_loss(view.logits, allowed)


def consistency(batch: Batch) -> Tensor:
    """Ours, after FixMatch: the strong view learns the weak view's confident guess."""
    learner = batch.learner
    logits = batch.view(batch.source.strong(batch.clean, batch.rng)).logits
    loss = labels.pseudo_label_loss(logits, batch.guesses(), learner.confidence, learner.temperature)
    return learner.weight * generative.ramp(batch.maturity) * loss


def agreement(batch: Batch) -> Tensor:
    """Ours: the strong view learns the weak view's whole prediction, which is pushed to be sure."""
    distorted = batch.view(batch.source.strong(batch.clean, batch.rng)).logits
    loss = labels.agreement_loss(batch.unlabelled.logits, distorted, batch.learner.sharpening)
    return batch.learner.weight * generative.ramp(batch.maturity) * loss


def exactly_one(batch: Batch) -> Tensor:
    """Xu et al. 2018: a sigmoid for each class, with the semantic loss on all images."""
    logits = batch.labelled.logits
    # The sum over classes of binary cross-entropy with a one-hot label.
    binary = functional.softplus(logits).sum(dim=1) - logits.gather(1, batch.labels[:, None])[:, 0]
    semantic = labels.semantic_loss(logits) + labels.semantic_loss(batch.unlabelled.logits)
    return binary.mean() + batch.learner.weight * semantic / 2


class LearnerLosses(NamedTuple):
    losses: list[Loss]
    generative: bool = False


LEARNERS = {
    "supervised": LearnerLosses([cross_entropy]),
    "m2": LearnerLosses([cross_entropy, generative.negative_bounds], generative=True),
    "shot_vae": LearnerLosses([generative.smooth_labelled, generative.smooth_unlabelled], generative=True),
    "semantic": LearnerLosses([exactly_one]),
    "consistency": LearnerLosses([cross_entropy, consistency]),
    "agreement": LearnerLosses([cross_entropy, agreement]),
}
