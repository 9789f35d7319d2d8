"""Faults from normal photos alone: how far a photo's worst patches lie from every normal patch.

This follows PatchCore (Roth et al. 2022) and AnomalyDINO (Damm et al. 2025). Here a patch joins two depths
of the encoder, and held-out labels weigh its distance against what the classes' head says.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from labelwarp.heads.base import Graph, Head
from labelwarp.rows import unit

ANOMALY, DISTANCE, EVIDENCE = "anomaly", "distance", "evidence"  # tensors of the graph
_NEAREST = 1e-4  # distance, so that a copy of a normal photo has a logarithm


def joint_patches(depths: Sequence[np.ndarray]) -> np.ndarray:
    """Join patches (…, d) of several depths into rows of length one, in which each depth counts alike."""
    return unit(np.concatenate([unit(each.astype(np.float32)) for each in depths], axis=-1))


def patch_distances(patches: np.ndarray, bank: np.ndarray, left_out: np.ndarray | None = None) -> np.ndarray:
    """(p,): each patch's cosine distance to the nearest row of the `bank` (m, d) but those `left_out`."""
    cosines = bank @ patches.T
    if left_out is not None:
        cosines[left_out] = -1
    return (1 - cosines.max(axis=0)).clip(_NEAREST)


@dataclass(frozen=True, eq=False)
class PatchBank:
    patches: np.ndarray  # (m, d), float32 that float16 holds exactly
    worst: int = 3  # patches, whose mean distance is the photo's
    usual: float = 0.0  # the mean logarithm of that for normal photos
    spread: float = 1.0  # and its standard deviation
    strong: float = 2.0  # deviations that are an evidence of 1

    def distance(self, distances: np.ndarray) -> np.ndarray:
        """Patches' distances (…, p) -> the photo's (…,), in deviations above a normal photo's."""
        return (np.log(np.sort(distances)[..., -self.worst :].mean(axis=-1)) - self.usual) / self.spread

    def evidence(self, distances: np.ndarray) -> np.ndarray:
        """(…, p) -> (…, p): 0 for a patch like the worst ones of a normal photo."""
        return (np.log(distances) - self.usual) / (self.strong * self.spread)

    def write(self, graph: Graph, depths: Sequence[str], step: float) -> str:
        """Append `DISTANCE` (N, 1), and return the evidence. Patches are rounded to the cache's `step`."""
        apply, constant, step_name = graph.apply, graph.constant, graph.constant("step", step)
        rounded = (graph.unit(apply("Round", apply("Div", each, step_name))) for each in depths)
        bank = apply("Cast", constant("patches", self.patches.T, np.float16), to=1)
        cosines = apply("MatMul", graph.unit(apply("Concat", *rounded, axis=2)), bank)
        distances = apply("Sub", constant("one", 1), graph.reduce("ReduceMax", cosines, keep=False))
        distances, usual = (
            apply("Max", distances, constant("nearest", _NEAREST)),
            constant("usual", self.usual),
        )
        worst = apply("Log", graph.reduce("ReduceMean", graph.largest(distances, self.worst)))
        apply("Div", apply("Sub", worst, usual), constant("spread", self.spread), output=DISTANCE)
        above = apply("Sub", apply("Log", distances), usual)
        return apply("Div", above, constant("strong", self.strong * self.spread))


def fault_odds(logits: np.ndarray, normal: int) -> np.ndarray:
    """(n, classes) -> (n,): the log of the odds against the class `normal`."""
    return logsumexp(np.delete(logits, normal, axis=1), axis=1) - logits[:, normal]


def with_anomaly(logits: np.ndarray, distance: np.ndarray, normal: int, weights: np.ndarray) -> np.ndarray:
    """Move the normal class's logit, so that a fault's log-odds become ⟨weights, (odds, distance, 1)⟩."""
    odds, moved = fault_odds(logits, normal), logits.copy()
    moved[:, normal] += odds - (weights[0] * odds + weights[1] * distance + weights[2])
    return moved


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalHead(Head):
    """Another head and the patches' distance, which is the last column of the features."""

    classes_head: Head
    normal: int
    weights: np.ndarray  # (3,)

    def logits(self, features: np.ndarray) -> np.ndarray:
        logits = self.classes_head.logits(features[:, :-1])
        return with_anomaly(logits, features[:, -1], self.normal, self.weights)

    def in_distribution(self, features: np.ndarray) -> np.ndarray:
        return self.classes_head.in_distribution(features[:, :-1])

    def write(self, graph: Graph, features: str) -> tuple[str, str]:
        """It also writes the log-odds of a fault, as `ANOMALY` (N,)."""
        apply, constant, classes = graph.apply, graph.constant, np.arange(len(self.log_prior))
        first, last, axis = (constant(f"slice_{at}", [at], np.int64) for at in (0, -1, 1))
        logits, in_distribution = self.classes_head.write(graph, apply("Slice", features, first, last, axis))
        faults = apply(
            "Gather", logits, constant("faults", np.delete(classes, self.normal), np.int64), axis=1
        )
        normal = apply("Gather", logits, constant("normal", [self.normal], np.int64), axis=1)
        odds = apply("Sub", graph.reduce("ReduceLogSumExp", faults), normal)
        terms = apply("Concat", odds, apply("Gather", features, last, axis=1), axis=1)
        weights = (
            constant("anomaly_weights", self.weights[:2, None]),
            constant("anomaly_bias", self.weights[2]),
        )
        apply("Squeeze", anomaly := apply("Gemm", terms, *weights), axis, output=ANOMALY)
        moved = apply("Mul", apply("Sub", odds, anomaly), constant("is_normal", classes == self.normal))
        return apply("Add", logits, moved), in_distribution

    def metadata(self) -> dict[str, Any]:
        return self.classes_head.metadata()
