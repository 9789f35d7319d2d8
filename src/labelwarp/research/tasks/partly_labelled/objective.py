"""The sum of a learner's losses, and of whatever the fine-tune adds to them."""

from collections.abc import Callable

import numpy as np
from torch import Tensor, nn

from labelwarp.research.data.image_set import UNLABELLED
from labelwarp.research.data.label_split import LabelSplit
from labelwarp.research.prototypes.scoring import nearest_class_mean
from labelwarp.research.tasks.delta import Judge
from labelwarp.research.tasks.interface import Context
from labelwarp.research.tasks.objective import Anchors, WarpableObjective
from labelwarp.research.tasks.partly_labelled.batch import Batch, CachedFeatures, Pixels, Source
from labelwarp.research.tasks.partly_labelled.constraint import BatchConstraint, reconstruction
from labelwarp.research.tasks.partly_labelled.learners import LEARNERS, coarse_labels
from labelwarp.research.tasks.partly_labelled.model import PartlyLabelledModel
from labelwarp.taxonomy import Taxonomy


class PartlyLabelledObjective(WarpableObjective):
    model: PartlyLabelledModel

    def __init__(
        self, context: Context, split: LabelSplit, model: PartlyLabelledModel, *, pretraining: bool
    ) -> None:
        super().__init__(context, split, model, split.labelled, model.classes)
        settings = context.settings
        self._split, self._pretraining = split, pretraining
        self._labels = split.truth(context.images, split.labelled)
        self._validation_labels = split.truth(context.images, split.validation)
        self._losses = [
            *LEARNERS[settings.learner.name].losses,
            *([coarse_labels] if len(split.coarse) else []),
        ]
        self._adjust_guesses: Callable[[Tensor], Tensor] = nn.Identity()
        self._switch_accuracy = np.inf
        self._source: Source = (
            CachedFeatures(self.embed, settings.distort.feature_dropout)
            if settings.backbone.frozen
            else Pixels(self._store, model.backbone, settings)
        )

    @property
    def batch_size(self) -> int:
        return self._settings.learner.labelled_batch

    def add_constraint(self, taxonomy: Taxonomy) -> None:
        settings = self._settings.constraint
        constraint = BatchConstraint(self._context, self._split, taxonomy)
        self._switch_accuracy = settings.switch_accuracy
        if settings.weight:
            self._losses.append(constraint)
        if settings.sinkhorn:
            self._adjust_guesses = constraint.frequencies.rescale
        if settings.reconstruction_weight:
            self.model.add_autoencoder(self._settings.learner.decoder_width)
            self._losses.append(reconstruction)

    def _choose_anchors(self) -> Anchors:
        labelled, settings = super()._choose_anchors(), self._settings
        # An image without a label cannot be centred on its class.
        count = 0 if settings.warp.anchors == "within_class" else settings.warp.unlabelled_anchors
        rows = np.random.default_rng(settings.split.seed).permutation(self._split.unlabelled)[:count]
        return Anchors(np.r_[labelled.rows, rows], np.r_[labelled.labels, np.full(len(rows), UNLABELLED)])

    def _judge(self) -> Judge:
        """By nearest class mean: the trained classifier would always prefer the features that it knows."""
        features = [self.embed(rows) for rows in (self._split.labelled, self._split.validation)]

        def accuracy(warp: nn.Module) -> dict[str, float]:
            labelled, validation = (warp(part).cpu().numpy() for part in features)
            predicted = nearest_class_mean(labelled, self._labels, validation).argmax(axis=1)
            return {"validation": round(100 * float((predicted == self._validation_labels).mean()), 3)}

        return accuracy

    def _batch_loss(self, step: int, rng: np.random.Generator) -> Tensor:
        settings = self._settings
        batch = Batch(
            model=self.model,
            warp=self.warp,
            adjust_guesses=self._adjust_guesses,
            source=self._source,
            split=self._split,
            known_labels=self._labels,
            settings=settings,
            step=step,
            maturity=step / (settings.learner.ramp * settings.pretrain.steps) if self._pretraining else 1.0,
            rng=rng,
        )
        first, *others = (loss(batch) for loss in self._losses)
        return sum(others, first)

    def _accuracy(self) -> float:
        logits = self.model.classifier(self.model.frozen_warp()(self.embed(self._split.validation)))
        accuracy = 100 * float((logits.argmax(dim=1).cpu().numpy() == self._validation_labels).mean())
        self.model.trusts_itself |= accuracy > self._switch_accuracy
        return accuracy
