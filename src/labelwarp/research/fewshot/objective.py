"""What few-shot training minimises: the episodic loss (equations 13 and 17), or a cosine classifier's."""

import statistics
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.data.augment import augment
from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.data.store import to_device
from labelwarp.research.fewshot.accuracy import EpisodeSet
from labelwarp.research.fewshot.episodes import EpisodeSampler, EpisodeShape
from labelwarp.research.fewshot.heads import EpisodeHead
from labelwarp.research.fewshot.split import FewShotSplit
from labelwarp.research.settings import USUAL_TRAINING, AugmentSettings, BackboneSettings, TrainingEpisodes
from labelwarp.research.training.model import WarpableModel
from labelwarp.research.training.objective import Judge, WarpableObjective
from labelwarp.research.training.ranks import world_size
from labelwarp.research.training.replay import Replay
from labelwarp.research.training.weights import Weights

_COSINE_SCALE = 12.0
_INITIAL_LENGTH = 0.6  # short, so that SGD turns a direction quickly


class FewShotModel(WarpableModel):
    def __init__(self, backbone: BackboneSettings, image_size: int, initial_scale: float = 1.0) -> None:
        super().__init__(backbone, image_size)
        self.logit_scale = nn.Parameter(torch.tensor(initial_scale))


def training_episodes(
    images: ImageSet, rows: np.ndarray, wanted: TrainingEpisodes
) -> tuple[EpisodeSampler, EpisodeShape]:
    sampler = EpisodeSampler(images.labels[rows], images.classes, "training")
    return sampler, sampler.fit(wanted.ways, wanted.shots, wanted.queries, EpisodeShape(*USUAL_TRAINING))


@dataclass(eq=False, kw_only=True)
class EpisodicObjective(WarpableObjective):
    model: FewShotModel
    split: FewShotSplit
    head: EpisodeHead
    label_smoothing: float
    episodes: TrainingEpisodes
    augmentation: AugmentSettings
    validation: EpisodeSet
    replays: bool  # whether a GPU may replay the network's steps from a CUDA graph
    _replay: Replay | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self._sampler, self._shape = training_episodes(self.store.images, self.split.train, self.episodes)

    @property
    def batch_size(self) -> int:
        ways, shots, queries = self._shape
        return self.episodes.per_step * ways * (shots + queries)

    def _judge(self) -> Judge:
        features = self.embed(self.validation.rows)

        def accuracies(warp: nn.Module) -> dict[str, float]:
            found = self.validation.accuracies(warp(features), self.head)
            means = {f"{shots}shot": round(float(scores.mean()), 3) for shots, scores in found.items()}
            return {**means, "validation": round(statistics.fmean(means.values()), 3)}

        return accuracies

    def _batch_loss(self, step: int, rng: np.random.Generator) -> Tensor:
        batch = self._draw(rng)
        if self._replay is None and self.replays and batch[0].is_cuda and world_size() == 1:
            self._replay = Replay(self._loss, self.model, batch)
        return (self._replay or self._loss)(*batch)

    def _draw(self, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """Draw the arguments of `_loss`: here the support images of all episodes, and then their queries."""
        episodes = self._sampler.sample(self._shape, self.episodes.per_step, rng)
        return (self._inputs(np.concatenate([episodes.support.ravel(), episodes.query.ravel()]), rng),)

    def _loss(self, *batch: Tensor) -> Tensor:
        count, (ways, shots, queries) = self.episodes.per_step, self._shape
        sizes = [count * ways * shots, count * ways * queries]
        support, query = self.warp(self._features(batch[0], sizes)).split(sizes)
        logits = self.head(support.unflatten(0, (count, ways, shots)), query.unflatten(0, (count, -1)))
        truth = torch.arange(ways, device=logits.device).repeat_interleave(queries).repeat(count)
        # PyTorch spreads ε over all the ways; Lee et al. spread it over the wrong ones.
        smoothing = self.label_smoothing * ways / (ways - 1)
        return functional.cross_entropy(
            self.model.logit_scale * logits.flatten(0, 1), truth, label_smoothing=smoothing
        )

    def _accuracy(self) -> float:
        features = self.model.frozen_warp()(self.embed(self.validation.rows))
        return statistics.fmean(
            scores.mean() for scores in self.validation.accuracies(features, self.head).values()
        )

    def _inputs(self, positions: np.ndarray, rng: np.random.Generator) -> Tensor:
        """Augmented training images, or a frozen backbone's cached features of them."""
        rows = self.split.train[positions]
        if self.model.backbone.frozen:
            return self.embed(rows)
        return augment(self.store[rows], self.augmentation, rng)

    def _features(self, inputs: Tensor, sizes: list[int]) -> Tensor:
        if self.model.backbone.frozen:
            return inputs
        batches = inputs.split(sizes) if self.episodes.separate_batch_norm else [inputs]
        return torch.cat([self.model.run(self.model.backbone, batch) for batch in batches])


class CosineObjective(EpisodicObjective):
    """Pretraining without episodes: one cosine classifier over all training classes (Chen et al. 2019).

    A step takes as many images as its episodes would. The head only validates.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        directions = functional.normalize(torch.randn(self._sampler.class_count, self.model.backbone.dim))
        self._directions = nn.Parameter(_INITIAL_LENGTH * directions.to(self.store.device))
        self.model.register_parameter("class_directions", self._directions)

    def finish(self) -> Weights:
        del self.model.class_directions  # nothing after pretraining reads it
        return super().finish()

    def _draw(self, rng: np.random.Generator) -> tuple[Tensor, ...]:
        classes, positions = self._sampler.sample_images(self.batch_size, rng)
        return self._inputs(positions, rng), to_device(classes, self.store.device)

    def _loss(self, *batch: Tensor) -> Tensor:
        inputs, classes = batch
        features = self._features(inputs, [len(inputs)])
        cosines = functional.normalize(features) @ functional.normalize(self._directions).T
        return functional.cross_entropy(_COSINE_SCALE * cosines, classes)
