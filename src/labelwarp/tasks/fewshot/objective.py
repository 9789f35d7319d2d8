"""The episodic loss: equation 13, or with the warp equation 17."""

import statistics
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.data.anchors import choose_anchors
from labelwarp.data.augment import augment
from labelwarp.data.episodes import EpisodeSampler, EpisodeShape
from labelwarp.data.splits import Split
from labelwarp.data.store import ImageStore, to_device
from labelwarp.errors import choose
from labelwarp.tasks.embedding import Embed, FeatureCache, embed
from labelwarp.tasks.fewshot.heads import HEADS
from labelwarp.tasks.fewshot.model import FewShotModel
from labelwarp.tasks.fewshot.scoring import EpisodeSet
from labelwarp.tasks.insertion import Insertion, Judge, probe_features, settle_warp
from labelwarp.tasks.interface import Context
from labelwarp.taxonomy import Taxonomy
from labelwarp.training.ranks import run_network

_USUAL_SHAPE = EpisodeShape(ways=20, shots=3, queries=3)


def training_episodes(context: Context, split: Split) -> tuple[EpisodeSampler, EpisodeShape]:
    images, wanted = context.images, context.settings.episodes
    sampler = EpisodeSampler(images.labels[split.train], images.classes, "training")
    return sampler, sampler.fit(wanted.ways, wanted.shots, wanted.queries, _USUAL_SHAPE)


def validation_episodes(context: Context, split: Split) -> EpisodeSet:
    settings = context.settings
    return EpisodeSet(
        context.images, split.validation, settings.validation, "validation", settings.split.seed
    )


def embedder(context: Context, split: Split, model: FewShotModel, store: ImageStore) -> Embed:
    if not context.settings.backbone.frozen:
        return partial(embed, model.backbone, store)
    development = np.unique(np.concatenate([split.train, split.validation, split.gallery]))
    reported = np.setdiff1d(np.union1d(split.test, split.held_out), development)
    folder = context.cache / "features"
    return FeatureCache(model.backbone, store, [development, reported], folder, context.images.fingerprint)


class EpisodicObjective:
    def __init__(self, context: Context, split: Split, model: FewShotModel) -> None:
        self.model = model
        self.head = choose(HEADS, context.settings.head.name, "head")
        self.validation = validation_episodes(context, split)
        self.warp: Callable[[Tensor], Tensor] = lambda features: features
        self._settings, self._labels, self._train = context.settings, context.images.labels, split.train
        self._context, self._split = context, split
        self._sampler, self._shape = training_episodes(context, split)
        self._store = ImageStore(context.images.images, context.device)
        self.embed = embedder(context, split, model, self._store)
        self.anchor_rows = np.empty(0, np.int64)

    @property
    def batch_size(self) -> int:
        ways, shots, queries = self._shape
        return self._settings.episodes.per_step * ways * (shots + queries)

    def add_warp(self, taxonomy: Taxonomy) -> Insertion:
        context, settings = self._context, self._settings
        # S has a column for each class in use and its ancestors; the rest of the graph serves only +T.
        in_use = taxonomy.restricted_to(taxonomy.match(context.images.classes))
        self.anchor_rows = choose_anchors(context.images, self._train, settings.warp, settings.split.seed)
        warping = self.model.insert_warp(in_use, len(self.anchor_rows), settings.warp)
        self.refresh_anchors()
        return settle_warp(
            context, self, warping, in_use, self._train, probe_features(self, self._split.validation)
        )

    def judge(self) -> Judge:
        features = self.embed(self.validation.rows)

        def accuracies(warp: nn.Module) -> dict[str, float]:
            found = self.validation.accuracies(warp(features), self.head)
            means = {f"{shots}shot": round(float(scores.mean()), 3) for shots, scores in found.items()}
            return {**means, "validation": round(statistics.fmean(means.values()), 3)}

        return accuracies

    def refresh_anchors(self) -> None:
        if self.model.warping is not None:
            labels = to_device(self._labels[self.anchor_rows], self._store.device)
            self.model.warping.set_anchors(self.embed(self.anchor_rows), labels)

    def loss(self, step: int, rng: np.random.Generator) -> Tensor:
        settings = self._settings
        if not settings.backbone.frozen and step % settings.warp.refresh_every == 0:
            self.refresh_anchors()

        episodes = self._sampler.sample(self._shape, settings.episodes.per_step, rng)
        rows = self._train[np.concatenate([episodes.support.ravel(), episodes.query.ravel()])]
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

    def validate(self) -> float:
        if not self._settings.backbone.frozen:
            self.refresh_anchors()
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
