"""The sum of a learner's losses, and of whatever the fine-tune adds to them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import Tensor, nn

from labelwarp.data.anchors import choose_anchors
from labelwarp.data.label_split import LabelSplit
from labelwarp.data.store import ImageStore, to_device
from labelwarp.inference.scoring import nearest_class_mean
from labelwarp.tasks.embedding import Embed, FeatureCache, embed
from labelwarp.tasks.insertion import Insertion, Judge, probe_features, settle_warp
from labelwarp.tasks.interface import Context
from labelwarp.tasks.partly_labelled.batch import Batch, CachedFeatures, Pixels, Source
from labelwarp.tasks.partly_labelled.constraint import BatchConstraint, reconstruction
from labelwarp.tasks.partly_labelled.learners import LEARNERS, coarse_labels
from labelwarp.tasks.partly_labelled.model import PartlyLabelledModel
from labelwarp.taxonomy import Taxonomy


def embedder(context: Context, split: LabelSplit, model: PartlyLabelledModel, store: ImageStore) -> Embed:
    if not context.settings.backbone.frozen:
        return partial(embed, model.backbone, store)
    # Grouped so that another draw of the labels finds the same chunks.
    training = np.unique(np.concatenate([split.labelled, split.unlabelled, split.coarse]))
    groups = [training, split.validation, split.test]
    return FeatureCache(model.backbone, store, groups, context.cache / "features", context.images.fingerprint)


class PartlyLabelledObjective:
    def __init__(
        self, context: Context, split: LabelSplit, model: PartlyLabelledModel, *, pretraining: bool
    ) -> None:
        settings = context.settings
        self.model = model
        self.warp: Callable[[Tensor], Tensor] = nn.Identity()
        self.batch_size = settings.learner.labelled_batch
        self._context, self._split, self._pretraining = context, split, pretraining
        self._labels = split.truth(context.images, split.labelled)
        self._validation_labels = split.truth(context.images, split.validation)
        self._losses = [
            *LEARNERS[settings.learner.name].losses,
            *([coarse_labels] if len(split.coarse) else []),
        ]
        self._adjust_guesses: Callable[[Tensor], Tensor] = nn.Identity()
        self._switch_accuracy = np.inf
        self._anchor_rows = self._anchor_labels = np.empty(0, np.int64)

        store = ImageStore(context.images.images, context.device)
        self.embed = embedder(context, split, model, store)
        self._source: Source = (
            CachedFeatures(self.embed, settings.distort.feature_dropout)
            if settings.backbone.frozen
            else Pixels(store, model.backbone, settings)
        )

    def add_constraint(self, taxonomy: Taxonomy) -> None:
        settings = self._context.settings.constraint
        constraint = BatchConstraint(self._context, self._split, taxonomy)
        self._switch_accuracy = settings.switch_accuracy
        if settings.weight:
            self._losses.append(constraint)
        if settings.sinkhorn:
            self._adjust_guesses = constraint.frequencies.scaled
        if settings.reconstruction_weight:
            self.model.add_autoencoder(self._context.settings.learner.decoder_width)
            self._losses.append(reconstruction)

    def add_warp(self, taxonomy: Taxonomy) -> Insertion:
        context, split, settings = self._context, self._split, self._context.settings
        in_use = taxonomy.restricted_to(taxonomy.match(self.model.classes))
        labelled = choose_anchors(context.images, split.labelled, settings.warp, settings.split.seed)
        # An image without a label cannot be centred on its class.
        count = 0 if settings.warp.anchors == "within_class" else settings.warp.unlabelled_anchors
        unlabelled = np.random.default_rng(settings.split.seed).permutation(split.unlabelled)[:count]
        self._anchor_rows = np.concatenate([labelled, unlabelled])
        self._anchor_labels = np.concatenate([context.images.labels[labelled], np.full(len(unlabelled), -1)])
        warping = self.model.insert_warp(in_use, len(self._anchor_rows), settings.warp)
        self.refresh_anchors()
        return settle_warp(
            context, self, warping, in_use, split.labelled, probe_features(self, split.validation)
        )

    def refresh_anchors(self) -> None:
        if self.model.warping is not None:
            labels = to_device(self._anchor_labels, self._context.device)
            self.model.warping.set_anchors(self.embed(self._anchor_rows), labels)

    def judge(self) -> Judge:
        """By nearest class mean: the trained classifier would always prefer the features that it knows."""
        features = [self.embed(rows) for rows in (self._split.labelled, self._split.validation)]

        def accuracy(warp: nn.Module) -> dict[str, float]:
            labelled, validation = (warp(part).cpu().numpy() for part in features)
            predicted = nearest_class_mean(labelled, self._labels, validation).argmax(axis=1)
            return {"validation": round(100 * float((predicted == self._validation_labels).mean()), 3)}

        return accuracy

    def loss(self, step: int, rng: np.random.Generator) -> Tensor:
        settings = self._context.settings
        if not settings.backbone.frozen and step % settings.warp.refresh_every == 0:
            self.refresh_anchors()
        batch = Batch(
            model=self.model,
            warp=self.warp,
            adjust_guesses=self._adjust_guesses,
            source=self._source,
            split=self._split,
            known_labels=self._labels,
            settings=settings,
            step=step,
            maturity=step / settings.pretrain.steps if self._pretraining else 1.0,
            rng=rng,
        )
        first, *others = (loss(batch) for loss in self._losses)
        return sum(others, first)

    def validate(self) -> float:
        if not self._context.settings.backbone.frozen:
            self.refresh_anchors()
        logits = self.model.classifier(self.model.frozen_warp()(self.embed(self._split.validation)))
        accuracy = 100 * float((logits.argmax(dim=1).cpu().numpy() == self._validation_labels).mean())
        self.model.trusts_itself |= accuracy > self._switch_accuracy
        return accuracy
