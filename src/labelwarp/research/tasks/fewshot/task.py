"""The few-shot task, as the stages see it."""

from functools import partial
from pathlib import Path

import torch

from labelwarp.errors import choose
from labelwarp.model_file.graph import build_classifier
from labelwarp.research.data.splits import FewShotSplit, split_for_few_shot
from labelwarp.research.data.store import ImageStore
from labelwarp.research.prototypes.scoring import Labelled
from labelwarp.research.tasks.embedding import embedder
from labelwarp.research.tasks.fewshot.all_way import fit_classifier
from labelwarp.research.tasks.fewshot.arms import scored_episodes
from labelwarp.research.tasks.fewshot.comparison import compare_arms
from labelwarp.research.tasks.fewshot.heads import HEADS
from labelwarp.research.tasks.fewshot.model import FewShotModel
from labelwarp.research.tasks.fewshot.objective import (
    EpisodicObjective,
    training_episodes,
    validation_episodes,
)
from labelwarp.research.tasks.fewshot.pretraining import pretraining_objective
from labelwarp.research.tasks.interface import EXAMPLES, Context, Deployable, Evaluation, Trained
from labelwarp.research.training.weights import Weights
from labelwarp.rows import spread
from labelwarp.taxonomy import Taxonomy


class FewShotTask:
    def __init__(self, context: Context) -> None:
        self._context = context

    def split(self, taxonomy: Taxonomy) -> FewShotSplit:
        context = self._context
        choose(HEADS, context.settings.head.name, "head")
        choose({"cosine": None, **HEADS}, str(context.settings.head.pretrain_with), "head.pretrain_with")
        split = split_for_few_shot(context.images, context.settings.split)
        for episodes in (validation_episodes, scored_episodes, training_episodes):
            episodes(context, split)
        return split

    def read_split(self, path: Path) -> FewShotSplit:
        return FewShotSplit.load(path)

    def pretrain(self, split: FewShotSplit, checkpoint: Path) -> Trained:
        context, settings = self._context, self._context.settings
        torch.manual_seed(settings.seed)
        model = FewShotModel(settings.backbone, context.images.images.shape[1], settings.head.initial_scale)
        history = pretraining_objective(context, split, model.to(context.device)).pretrain(checkpoint)
        return Trained(model.to_weights(compiled=False), history)

    def finetune(
        self, split: FewShotSplit, baseline: Weights, taxonomy: Taxonomy | None, checkpoint: Path
    ) -> Trained:
        context, settings = self._context, self._context.settings
        torch.manual_seed(settings.seed)
        model = FewShotModel.from_weights(baseline, context.device)
        objective = EpisodicObjective(context, split, model)
        sweep = [] if taxonomy is None else objective.add_warp(taxonomy)
        history = objective.finetune(checkpoint, [] if taxonomy is None else ["+W"])
        return Trained(model.to_weights(compiled=objective.compiled), history, sweep)

    def evaluate(
        self, split: FewShotSplit, control: Weights, model: Weights, taxonomy: Taxonomy
    ) -> Evaluation:
        return compare_arms(self._context, split, control, model, taxonomy)

    @torch.no_grad()
    def deployable(self, split: FewShotSplit, model: Weights, taxonomy: Taxonomy) -> Deployable:
        context, images = self._context, self._context.images
        network = FewShotModel.from_weights(model, context.device)
        embed = embedder(context, split, network.backbone, ImageStore(images.images, context.device))
        features = network.frozen_warp()(embed(split.gallery)).cpu().numpy()
        gallery = Labelled(features, images.labels[split.gallery])
        prototypes = fit_classifier(gallery, images.classes, taxonomy, context.settings.split.seed)
        examples = images.images[spread(split.train, EXAMPLES)]
        network.cpu()
        return Deployable(
            network.backbone,
            network.frozen_warp(),
            examples,
            partial(build_classifier, prototypes=prototypes),
            prototypes.probabilities,
        )
