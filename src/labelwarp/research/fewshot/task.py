"""The few-shot task, as the stages see it."""

from functools import partial

import numpy as np
import torch

from labelwarp.encoders.catalogue import find_encoder
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.features import embed_texts
from labelwarp.encoders.texts import name_prompt, spoken
from labelwarp.errors import LabelwarpError, choose
from labelwarp.heads.prototype.metric import is_low_rank
from labelwarp.research.evaluation.nearest_mean import Labelled
from labelwarp.research.fewshot.accuracy import EpisodeSet
from labelwarp.research.fewshot.all_way import fit_classifier
from labelwarp.research.fewshot.comparison import EpisodeScorer, compare_arms
from labelwarp.research.fewshot.heads import HEADS, make_head
from labelwarp.research.fewshot.objective import (
    CosineObjective,
    EpisodicObjective,
    FewShotModel,
    training_episodes,
)
from labelwarp.research.fewshot.split import FewShotSplit, split_for_few_shot
from labelwarp.research.results import RunEvaluation
from labelwarp.research.task import EXAMPLES, Deployable, Task
from labelwarp.research.training.weights import Weights
from labelwarp.rows import spread
from labelwarp.taxonomy import Taxonomy


class FewShotTask(Task[FewShotSplit, EpisodicObjective]):
    split_type = FewShotSplit

    def split(self, taxonomy: Taxonomy) -> FewShotSplit:
        settings = self.settings
        choose(HEADS, settings.head.name, "head")
        choose({"cosine": None, **HEADS}, str(settings.head.pretrain_with), "head.pretrain_with")
        # A benchmark's classes are what they are, even where a taxonomy puts one above another.
        coarse = self.images.coarse_labels(taxonomy) if settings.dataset == "folder" else []
        split = split_for_few_shot(self.images, settings.split, coarse)
        self.validation_episodes(split)
        self.scored_episodes(split)
        training_episodes(self.images, split.train, settings.episodes)
        self._name_features(taxonomy)
        return split

    def pretraining(self, split: FewShotSplit) -> EpisodicObjective:
        head, size = self.settings.head, self.images.images.shape[1]
        model = FewShotModel(self.settings.backbone, size, head.initial_scale).to(self.device)
        if head.pretrain_with == "cosine":
            return self._objective(CosineObjective, split, model, "proto")
        return self._objective(EpisodicObjective, split, model, head.pretrain_with or head.name)

    def finetuning(self, split: FewShotSplit, baseline: Weights) -> EpisodicObjective:
        model = FewShotModel.from_weights(baseline, self.device)
        return self._objective(EpisodicObjective, split, model, self.settings.head.name)

    def evaluate(
        self,
        split: FewShotSplit,
        control: Weights,
        model: Weights,
        taxonomy: Taxonomy,
        pretrained: Weights | None = None,
    ) -> RunEvaluation:
        settings = self.settings
        scorer = EpisodeScorer(
            store=self.store,
            embedder=partial(self.embedder, split),
            split=split,
            taxonomy=taxonomy,
            head=make_head(settings.head.name, settings.head.cost),
            prior=settings.prior,
            validation=self.validation_episodes(split),
            scored=self.scored_episodes(split),
            seed=settings.split.seed,
            texts=self._name_features(taxonomy),
        )
        return compare_arms(scorer, control, model, pretrained, settings.evaluate)

    @torch.no_grad()
    def deployable(self, split: FewShotSplit, model: Weights, taxonomy: Taxonomy) -> Deployable:
        images, network = self.images, FewShotModel.from_weights(model, self.device)
        embed, warp = self.embedder(split, network.backbone), network.frozen_warp()
        gallery = Labelled(warp(embed(split.gallery)).cpu().numpy(), images.labels[split.gallery])
        classifier = fit_classifier(gallery, images.classes, taxonomy, self.settings.split.seed)
        return Deployable(
            network.backbone.cpu(),
            warp.cpu(),
            images.images[spread(split.train, EXAMPLES)],
            classifier,
        )

    def classifier_rows(self, split: FewShotSplit, width: int) -> int:
        whitening = len(split.gallery) if is_low_rank(len(split.gallery), width) else width
        return super().classifier_rows(split, width) + whitening

    def validation_episodes(self, split: FewShotSplit) -> EpisodeSet:
        wanted, seed = self.settings.validation, self.settings.split.seed
        return EpisodeSet(self.images, split.validation, wanted, "validation", seed)

    def scored_episodes(self, split: FewShotSplit) -> EpisodeSet:
        # Not the seed of the episodes that choose settings, which may come from the same rows.
        wanted, seed = self.settings.evaluate, self.settings.split.seed + 1
        return EpisodeSet(self.images, getattr(split, wanted.part), wanted, wanted.part, seed)

    def _name_features(self, taxonomy: Taxonomy) -> np.ndarray | None:
        if (name := self.settings.prior.text_encoder) is None:
            return None
        if not (encoder := find_encoder(name)).reads_text:
            raise LabelwarpError(
                f"prior.text_encoder is {name}, which reads no text. Name a SigLIP or a CLIP."
            )
        names = map(spoken, self.images.classes, taxonomy.match(self.images.classes))
        return embed_texts(list(map(name_prompt, names)), encoder, Compute("cpu", "float32"))

    def _objective(
        self, kind: type[EpisodicObjective], split: FewShotSplit, model: FewShotModel, head: str
    ) -> EpisodicObjective:
        return kind(
            model=model,
            split=split,
            store=self.store,
            embed=self.embedder(split, model.backbone),
            head=make_head(head, self.settings.head.cost),
            label_smoothing=self.settings.head.label_smoothing,
            episodes=self.settings.episodes,
            augmentation=self.settings.augment,
            validation=self.validation_episodes(split),
        )
