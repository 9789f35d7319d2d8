"""Telling photos of the classes from strangers, by how well labels reach them through their neighbours.

Labels spread over a graph of the labelled and unlabelled photos (Zhou et al. 2004). A class without a
label is a dense part of that graph which little reaches. The file keeps only spare means: the centres of
small clusters, each with the reach of its photos.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from labelwarp.heads.base import Graph, Head
from labelwarp.rows import SHORTEST, chunks, class_means, spread, unit


@dataclass(frozen=True)
class ReachSettings:
    """The statistical constants of the reach, which is a logarithm and at most zero."""

    neighbours: int = 8
    power: float = 2.0  # of the cosine, as an edge's weight
    damping: float = 0.93
    rounds: int = 30
    least: float = 1e-4
    repulsion: float = 3.0  # how fast the reach falls where examples of unknown outdo the labels
    photos_a_spare: int = 4
    most_spares: int = 400
    logit_scale: float = 15.0  # by which a photo is shared among the spare means


REACH = ReachSettings()


def neighbour_graph(directions: np.ndarray, settings: ReachSettings) -> sparse.csr_array:
    """Join each row of length one (n, d) to its nearest. The result (n, n) is symmetric."""
    cosines, count = directions @ directions.T, min(settings.neighbours, len(directions) - 1)
    np.fill_diagonal(cosines, -1)
    nearest = np.argpartition(cosines, -count, axis=1)[:, -count:]
    weights = np.take_along_axis(cosines, nearest, axis=1).clip(0) ** settings.power
    edges = sparse.csr_array(
        (weights.ravel(), nearest.ravel(), np.arange(len(cosines) + 1) * count), cosines.shape
    )
    return edges + edges.T


def diffused(edges: sparse.csr_array, sources: np.ndarray, settings: ReachSettings) -> np.ndarray:
    """Spread each column of `sources` (n, k) bool. It is scaled to 1 at the best node that is no source."""
    roots = np.sqrt(edges.sum(axis=1).clip(SHORTEST))[:, None]
    step, found = (edges / roots / roots.T).tocsr() * np.float32(settings.damping), sources.astype(np.float32)
    for _ in range(settings.rounds):
        found = step @ found + sources
    found = np.where(roots**2 > SHORTEST, found / roots, 0)
    return np.maximum(found / (found * ~sources).max(axis=0).clip(SHORTEST), sources)


def reach(
    edges: sparse.csr_array, labels: np.ndarray, outside: np.ndarray, settings: ReachSettings
) -> np.ndarray:
    """(n,): how well the best label reaches each node. `outside` (n,) marks the examples of unknown."""
    sources = np.c_[outside, labels[:, None] == np.unique(labels[labels >= 0])]
    found = diffused(edges, sources, settings)
    unknown, known = found[:, 0], found[:, 1:].max(axis=1, initial=settings.least)
    repelled = known.clip(max=1) * (known / np.maximum(known, unknown)) ** settings.repulsion
    return np.log(np.where(outside, 0, repelled) + settings.least)


def small_clusters(directions: np.ndarray, count: int, rounds: int = 3) -> np.ndarray:
    """(n,): each row's cluster by spherical k-means, numbered from 0 without gaps."""
    owners, means = np.zeros(len(directions), np.int64), directions[spread(np.arange(len(directions)), count)]
    for _ in range(rounds if len(means) else 0):
        owners = np.unique((directions @ means.T).argmax(axis=1), return_inverse=True)[1]
        means = unit(class_means(directions, owners, owners.max() + 1)[0])
    return owners


@dataclass(frozen=True, eq=False)
class Spares:
    centre: np.ndarray  # (d,)
    means: np.ndarray  # (spares, d): centred, and as long as the logit scale
    reaches: np.ndarray  # (spares,)

    def from_threshold(self, threshold: float) -> Self:
        """Rescale the reaches to 1 at best, 0 at the negative `threshold`, and no less than −1."""
        return replace(self, reaches=(1 - self.reaches / np.float32(threshold)).clip(-1))

    def reach(self, features: np.ndarray) -> np.ndarray:
        """(n, d) -> (n,): the mean reach of the nearest spare means."""
        found = np.empty(len(features), np.float32)
        for rows in chunks(len(features), features.shape[1]):
            found[rows] = softmax(unit(features[rows] - self.centre) @ self.means.T, axis=1) @ self.reaches
        return found


@dataclass(frozen=True, eq=False, kw_only=True)
class OpenSetHead(Head):
    """Another head, whose in-distribution score also falls below `unlike_below` with a negative reach."""

    closed: Head
    spares: Spares
    exempt: np.ndarray  # (classes,) bool: added later, so that the spare means may be their own photos
    slope: float = 0.01  # so small that the reach ranks all photos that pass the other head's test

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.closed.logits(features)

    def in_distribution(self, features: np.ndarray) -> np.ndarray:
        reached = self.spares.reach(features)
        if self.exempt.any():
            reached = np.where(self.exempt[self.logits(features).argmax(axis=1)], 1, reached)
        return self.combined(self.closed.in_distribution(features), reached)

    def combined(self, closed: np.ndarray, reached: np.ndarray) -> np.ndarray:
        assert self.unlike_below is not None
        return np.minimum(closed, self.unlike_below + self.slope * reached)

    def write(self, graph: Graph, features: str) -> tuple[str, str]:
        """The constants' names are part of the file format: `--support` reads them back."""
        apply, constant, spares = graph.apply, graph.constant, self.spares
        logits, closed = self.closed.write(graph, features)
        directions = graph.unit(apply("Sub", features, constant("spare_centre", spares.centre)))
        shares = apply("Softmax", apply("Gemm", directions, constant("spare_means", spares.means), transB=1))
        reached = graph.reduce("ReduceSum", apply("Mul", shares, constant("reaches", spares.reaches)), False)
        if self.exempt.any():
            likeliest = apply("ArgMax", logits, axis=1, keepdims=0)
            exempt = apply("Gather", constant("exempt", self.exempt), likeliest)
            reached = apply("Add", reached, apply("Mul", exempt, apply("Sub", exempt, reached)))
        sloped = apply("Mul", reached, constant("reach_slope", self.slope))
        return logits, apply(
            "Min", closed, apply("Add", sloped, constant("reach_threshold", self.unlike_below))
        )

    def metadata(self) -> dict[str, Any]:
        return self.closed.metadata()
