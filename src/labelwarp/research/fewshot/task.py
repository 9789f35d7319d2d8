"""The few-shot task, as the stages see it."""

from labelwarp.errors import choose
from labelwarp.heads.prototype.metric import is_low_rank
from labelwarp.model_file.graph import Model
from labelwarp.research.evaluation.nearest_mean import Labelled
from labelwarp.research.fewshot.accuracy import scored_episodes, validation_episodes
from labelwarp.research.fewshot.all_way import fit_classifier
from labelwarp.research.fewshot.comparison import EpisodeScorer, name_features
from labelwarp.research.fewshot.heads import HEADS, make_head
from labelwarp.research.fewshot.objective import (
    CosineObjective,
    EpisodicObjective,
    FewShotModel,
    training_episodes,
)
from labelwarp.research.fewshot.split import FewShotSplit, split_for_few_shot
from labelwarp.research.task import Task
from labelwarp.research.training.embedding import Embed
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy


class FewShotTask(Task[FewShotSplit, FewShotModel, EpisodicObjective]):
    split_type = FewShotSplit
    model_type = FewShotModel
    scorer_type = EpisodeScorer

    def split(self, taxonomy: Taxonomy) -> FewShotSplit:
        settings = self.settings
        choose(HEADS, settings.head.name, "head")
        choose({"cosine": None, **HEADS}, str(settings.head.pretrain_with), "head.pretrain_with")
        # A benchmark's classes are what they are, even where a taxonomy puts one above another.
        coarse = self.images.coarse_labels(taxonomy) if settings.dataset == "folder" else []
        split = split_for_few_shot(self.images, settings.split, coarse)
        validation_episodes(self.images, split, settings)
        scored_episodes(self.images, split, settings)
        training_episodes(self.images, split.train, settings.episodes)
        name_features(settings.prior.text_encoder, self.images.classes, taxonomy)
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

    def classifier(self, split: FewShotSplit, model: FewShotModel, embed: Embed, taxonomy: Taxonomy) -> Model:
        gallery = Labelled(embed(split.gallery).cpu().numpy(), self.images.labels[split.gallery])
        return fit_classifier(gallery, self.images.classes, taxonomy, self.settings.split.seed)

    def classifier_rows(self, split: FewShotSplit, width: int) -> int:
        whitening = len(split.gallery) if is_low_rank(len(split.gallery), width) else width
        return super().classifier_rows(split, width) + whitening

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
            validation=validation_episodes(self.images, split, self.settings),
            replays=not self.settings.backbone.pretrained,  # others' networks may read values on the host
        )
