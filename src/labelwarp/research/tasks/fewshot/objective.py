"""The episodic loss: equation 13, or with the warp equation 17."""

import statistics

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.errors import choose
from labelwarp.research.data.augment import augment
from labelwarp.research.data.episodes import EpisodeSampler, EpisodeShape
from labelwarp.research.data.splits import FewShotSplit
from labelwarp.research.tasks.delta import Judge
from labelwarp.research.tasks.fewshot.heads import HEADS
from labelwarp.research.tasks.fewshot.model import FewShotModel
from labelwarp.research.tasks.fewshot.scoring import EpisodeSet
from labelwarp.research.tasks.interface import Context
from labelwarp.research.tasks.objective import WarpableObjective
from labelwarp.research.training.ranks import run_network

_USUAL_SHAPE = EpisodeShape(ways=20, shots=3, queries=3)


def training_episodes(context: Context, split: FewShotSplit) -> tuple[EpisodeSampler, EpisodeShape]:
    images, wanted = context.images, context.settings.episodes
    sampler = EpisodeSampler(images.labels[split.train], images.classes, "training")
    return sampler, sampler.fit(wanted.ways, wanted.shots, wanted.queries, _USUAL_SHAPE)


def validation_episodes(context: Context, split: FewShotSplit) -> EpisodeSet:
    settings = context.settings
    return EpisodeSet(
        context.images, split.validation, settings.validation, "validation", settings.split.seed
    )


class EpisodicObjective(WarpableObjective):
    model: FewShotModel

    def __init__(
        self, context: Context, split: FewShotSplit, model: FewShotModel, head: str | None = None
    ) -> None:
        super().__init__(context, split, model, split.train, context.images.classes)
        self.head = choose(HEADS, head or context.settings.head.name, "head")
        self.validation = validation_episodes(context, split)
        self._sampler, self._shape = training_episodes(context, split)

    @property
    def batch_size(self) -> int:
        ways, shots, queries = self._shape
        return self._settings.episodes.per_step * ways * (shots + queries)

    def _judge(self) -> Judge:
        features = self.embed(self.validation.rows)

        def accuracies(warp: nn.Module) -> dict[str, float]:
            found = self.validation.accuracies(warp(features), self.head)
            means = {f"{shots}shot": round(float(scores.mean()), 3) for shots, scores in found.items()}
            return {**means, "validation": round(statistics.fmean(means.values()), 3)}

        return accuracies

    def _batch_loss(self, step: int, rng: np.random.Generator) -> Tensor:
        settings = self._settings
        episodes = self._sampler.sample(self._shape, settings.episodes.per_step, rng)
        rows = self._labelled[np.concatenate([episodes.support.ravel(), episodes.query.ravel()])]
        sizes = [episodes.support.size, episodes.query.size]
        support, query = self.warp(self._features(rows, sizes, rng)).split(sizes)

        count, ways, queries = episodes.query.shape
        logits = self.head(support.unflatten(0, episodes.support.shape), query.unflatten(0, (count, -1)))
        truth = torch.arange(ways, device=logits.device).repeat_interleave(queries).repeat(count)
        # PyTorch spreads ε over all the ways; Lee et al. spread it over the wrong ones.
        smoothing = settings.head.label_smoothing * ways / (ways - 1)
        return functional.cross_entropy(
            self.model.logit_scale * logits.flatten(0, 1), truth, label_smoothing=smoothing
        )

    def _accuracy(self) -> float:
        features = self.model.frozen_warp()(self.embed(self.validation.rows))
        return statistics.fmean(
            scores.mean() for scores in self.validation.accuracies(features, self.head).values()
        )

    def _features(self, rows: np.ndarray, sizes: list[int], rng: np.random.Generator) -> Tensor:
        if self._settings.backbone.frozen:
            return self.embed(rows)
        images = augment(self._store[rows], self._settings.augment, rng)
        batches = images.split(sizes) if self._settings.episodes.separate_batch_norm else [images]
        return torch.cat([run_network(self.model.backbone, batch) for batch in batches])
