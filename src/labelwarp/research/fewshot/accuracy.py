"""Accuracy on fixed episodes, from features that are computed once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.data.store import to_device
from labelwarp.research.fewshot.episodes import Episodes, EpisodeSampler, EpisodeShape
from labelwarp.research.fewshot.heads import HEADS, EpisodeHead
from labelwarp.research.fewshot.split import FewShotSplit
from labelwarp.research.settings import USUAL_QUERIES, USUAL_SHOTS, USUAL_WAYS, ScoredEpisodes, Settings
from labelwarp.taxonomy.prior import prior_weight

_USUAL_SHAPE = EpisodeShape(USUAL_WAYS, max(USUAL_SHOTS), USUAL_QUERIES)
# Feature values gathered at once.
_CHUNK_VALUES = 2**21


class EpisodePrior(NamedTuple):
    """What +T knows of each class before it sees a support image."""

    mean: Tensor  # (classes, dim)
    variance: np.ndarray  # (classes,)


class EpisodeSet:
    """The episodes of one part of the data, for each number of shots. All arms share them."""

    def __init__(
        self, images: ImageSet, rows: np.ndarray, settings: ScoredEpisodes, part: str, seed: int
    ) -> None:
        sampler = EpisodeSampler(images.labels[rows], images.classes, part)
        most_shots = max(settings.shots) if settings.shots else None
        self.shape = sampler.fit(settings.ways, most_shots, settings.queries, _USUAL_SHAPE)
        self.shots = settings.shots or [shots for shots in USUAL_SHOTS if shots <= self.shape.shots]
        self.rows, self.part = rows, part
        self.episodes = {
            shots: sampler.sample(
                self.shape._replace(shots=shots), settings.episodes, np.random.default_rng([seed, shots])
            )
            for shots in self.shots
        }

    def accuracies(self, features: Tensor, head: EpisodeHead) -> dict[int, np.ndarray]:
        """For each number of shots, every episode's accuracy, from the features (len(rows), dim)."""
        return {shots: episode_accuracies(features, self.episodes[shots], head) for shots in self.shots}


def validation_episodes(images: ImageSet, split: FewShotSplit, settings: Settings) -> EpisodeSet:
    return EpisodeSet(images, split.validation, settings.validation, "validation", settings.split.seed)


def scored_episodes(images: ImageSet, split: FewShotSplit, settings: Settings) -> EpisodeSet:
    # Not the seed of the episodes that choose settings, which may come from the same rows.
    wanted, seed = settings.evaluate, settings.split.seed + 1
    return EpisodeSet(images, getattr(split, wanted.part), wanted, wanted.part, seed)


def episode_accuracies(
    features: Tensor,
    episodes: Episodes,
    head: EpisodeHead,
    prior: EpisodePrior | None = None,
    strength: float = 0.0,
) -> np.ndarray:
    """Score each episode, in per cent. A prior moves each support feature towards its class's mean (+T)."""
    count, ways, queries = episodes.query.shape
    device = features.device
    truth = torch.arange(ways, device=device).repeat_interleave(queries)
    if prior is not None:
        shots = episodes.support.shape[2]
        weights = torch.as_tensor(prior_weight(prior.variance, shots, strength)).to(features)

    correct = []
    step = max(1, _CHUNK_VALUES // (ways * queries * features.shape[1]))
    for start in range(0, count, step):
        classes, support_rows, query_rows = (
            to_device(part[start : start + step], device) for part in episodes
        )
        support = _gather(features, support_rows)
        if prior is not None:
            support = torch.lerp(support, prior.mean[classes, None], weights[classes, None, None])
        logits = head(support, _gather(features, query_rows.flatten(1)))
        correct.append((logits.argmax(dim=2) == truth).sum(dim=1))
    return 100 * torch.cat(correct).cpu().numpy() / len(truth)


def zero_shot_accuracies(features: Tensor, episodes: Episodes, prior: EpisodePrior) -> np.ndarray:
    """The same queries, classified by the nearest prior mean with no support image at all."""
    certain = EpisodePrior(prior.mean, np.zeros_like(prior.variance))
    return episode_accuracies(features, episodes, HEADS["proto"], certain, strength=1.0)


def _gather(features: Tensor, rows: Tensor) -> Tensor:
    return features.index_select(0, rows.flatten()).unflatten(0, rows.shape)
