"""Sampling few-shot episodes, many at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labelwarp.errors import LabelwarpError, listed
from labelwarp.rows import rows_by_class


class EpisodeShape(NamedTuple):
    ways: int
    shots: int
    queries: int


class Episodes(NamedTuple):
    """Positions in the sampler's labels. Way w of an episode is its class `classes[:, w]`."""

    classes: np.ndarray  # (episodes, ways)
    support: np.ndarray  # (episodes, ways, shots)
    query: np.ndarray  # (episodes, ways, queries)


class EpisodeSampler:
    def __init__(self, labels: np.ndarray, class_names: Sequence[str], part: str) -> None:
        groups = rows_by_class(labels, np.arange(len(labels)))
        self._part = part
        self._names = [class_names[label] for label in groups]
        self._classes = np.array(list(groups), np.int64)
        self._sizes = np.array([len(rows) for rows in groups.values()], np.int64)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._positions = np.argsort(labels, kind="stable")

    @property
    def class_count(self) -> int:
        return len(self._classes)

    def fit(
        self, ways: int | None, shots: int | None, queries: int | None, usual: EpisodeShape
    ) -> EpisodeShape:
        """Check what is set against the data, and make the rest as near `usual` as the data allows."""
        ways = ways or max(2, min(usual.ways, len(self._classes)))
        if ways > len(self._classes):
            raise LabelwarpError(
                f"{ways}-way episodes need {ways} {self._part} classes, and there are {len(self._classes)}. "
                "Add classes, or set fewer ways."
            )
        smallest = int(self._sizes.min())
        shots = shots or max(1, min(usual.shots, smallest - (queries or 1)))
        queries = queries or max(1, min(usual.queries, smallest - shots))
        if smallest < shots + queries:
            sizes = zip(self._names, self._sizes, strict=True)
            short = listed(f"{name} ({size})" for name, size in sizes if size < shots + queries)
            raise LabelwarpError(
                f"{shots} shots and {queries} queries need {shots + queries} images of each "
                f"{self._part} class. Too few: {short}. Add images, or set fewer shots or queries."
            )
        return EpisodeShape(ways, shots, queries)

    def sample(self, shape: EpisodeShape, count: int, rng: np.random.Generator) -> Episodes:
        ways = _distinct(np.full(count, len(self._classes)), shape.ways, rng)
        within = _distinct(self._sizes[ways], shape.shots + shape.queries, rng)
        positions = self._positions[self._starts[ways][..., None] + within]
        return Episodes(self._classes[ways], positions[..., : shape.shots], positions[..., shape.shots :])

    def sample_images(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw images, all classes being equally likely. Gives their classes, from 0, and their positions."""
        classes = rng.integers(self.class_count, size=count)
        return classes, self._positions[self._starts[classes] + rng.integers(self._sizes[classes])]


def _distinct(sizes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` distinct integers below each size, in random order: (...) -> (..., count).

    Floyd's algorithm, whose cost does not depend on the sizes.
    """
    chosen = np.empty((count, *sizes.shape), np.int64)
    for index in range(count):
        highest = sizes - count + index
        draw = rng.integers(0, highest, endpoint=True)
        chosen[index] = np.where((chosen[:index] == draw).any(axis=0), highest, draw)
    return rng.permuted(np.moveaxis(chosen, 0, -1), axis=-1)
