"""The sum of a learner's losses, and of whatever the fine-tune adds to them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor, nn

from labelwarp.research.data.image_set import UNLABELLED
from labelwarp.research.evaluation.nearest_mean import nearest_class_mean
from labelwarp.research.partly_labelled.batch import Batch, InputSource
from labelwarp.research.partly_labelled.constraint import BatchConstraint, reconstruction
from labelwarp.research.partly_labelled.learners import LEARNERS, coarse_labels
from labelwarp.research.partly_labelled.model import PartlyLabelledModel
from labelwarp.research.partly_labelled.split import LabelSplit
from labelwarp.research.settings import (
    AugmentSettings,
    ConstraintSettings,
    DistortSettings,
    LearnerSettings,
    WarpSettings,
)
from labelwarp.research.training.objective import Anchors, Judge, WarpableObjective
from labelwarp.taxonomy.frequencies import Frequencies


@dataclass(eq=False, kw_only=True)
class PartlyLabelledObjective(WarpableObjective):
    model: PartlyLabelledModel
    split: LabelSplit
    learner: LearnerSettings
    augmentation: AugmentSettings
    distortion: DistortSettings
    ramp_steps: float  # over which the losses' weights rise; with none they are full at once

    def __post_init__(self) -> None:
        self._labels = self.split.truth(self.store.images, self.split.labelled)
        self._validation_labels = self.split.truth(self.store.images, self.split.validation)
        self._losses = list(LEARNERS[self.learner.name].losses)
        if len(self.split.coarse):
            self._losses.append(coarse_labels)
        self._adjust_guesses: Callable[[Tensor], Tensor] = nn.Identity()
        self._switch_accuracy = np.inf
        self._source = InputSource(self.model, self.store, self.embed, self.augmentation, self.distortion)

    @property
    def batch_size(self) -> int:
        return self.learner.labelled_batch

    def add_constraint(self, known: Frequencies, settings: ConstraintSettings) -> None:
        constraint = BatchConstraint(settings, known, self.store.images, self.split)
        constraint.frequencies.to(self.store.device)
        self.additions.append("+Q")
        self._switch_accuracy = settings.switch_accuracy
        if settings.weight:
            self._losses.append(constraint)
        if settings.sinkhorn:
            self._adjust_guesses = constraint.frequencies.rescale
        if settings.reconstruction_weight:
            self.model.add_autoencoder(self.learner.decoder_width)
            self._losses.append(partial(reconstruction, settings.reconstruction_weight))

    def _choose_anchors(self, settings: WarpSettings, seed: int) -> Anchors:
        labelled = super()._choose_anchors(settings, seed)
        # An image without a label cannot be centred on its class.
        count = 0 if settings.anchors == "within_class" else settings.unlabelled_anchors
        rows = np.random.default_rng(seed).permutation(self.split.unlabelled)[:count]
        return Anchors(np.r_[labelled.rows, rows], np.r_[labelled.labels, np.full(len(rows), UNLABELLED)])

    def _judge(self) -> Judge:
        """Score a warp by nearest class mean: the trained classifier would prefer its own features."""
        features = [self.embed(rows) for rows in (self.split.labelled, self.split.validation)]

        def accuracy(warp: nn.Module) -> dict[str, float]:
            labelled, validation = (warp(part).cpu().numpy() for part in features)
            predicted = nearest_class_mean(labelled, self._labels, validation).argmax(axis=1)
            return {"validation": round(100 * float((predicted == self._validation_labels).mean()), 3)}

        return accuracy

    def _batch_loss(self, step: int, rng: np.random.Generator) -> Tensor:
        batch = Batch(
            model=self.model,
            warp=self.warp,
            adjust_guesses=self._adjust_guesses,
            source=self._source,
            split=self.split,
            known_labels=self._labels,
            learner=self.learner,
            step=step,
            maturity=step / self.ramp_steps if self.ramp_steps else 1.0,
            rng=rng,
        )
        first, *others = (loss(batch) for loss in self._losses)
        return sum(others, first)

    def _accuracy(self) -> float:
        logits = self.model.classifier(self.model.frozen_warp()(self.embed(self.split.validation)))
        accuracy = 100 * float((logits.argmax(dim=1).cpu().numpy() == self._validation_labels).mean())
        self.model.trusts_itself |= accuracy > self._switch_accuracy
        return accuracy
