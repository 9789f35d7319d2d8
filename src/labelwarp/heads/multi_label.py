"""Several labels an image: ridge regression under the warp, about what the names and the rates predict.

With h the centred features, u the warp and φ = u(h) / √⟨u(h), h⟩, each label has

    score = rate + ⟨h, text⟩ + ⟨φ, weights⟩
    logit = scale · ((score − rate) / √(rate (1 − rate)) + rate_weight · logit(rate) + offset)

The warp's anchors are each photo less the mean of its neighbours, so it needs no label.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from labelwarp.heads.base import Graph, Head, WarpEstimator, Weight
from labelwarp.heads.data import IGNORED, UNLABELLED, TrainingData
from labelwarp.heads.prototype import metric as metrics
from labelwarp.heads.prototype.metric import CENTRED, WARPED, Metric
from labelwarp.rows import SHORTEST, chunks, row_dots, spread, unit
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.frequencies import Frequencies
from labelwarp.taxonomy.label_relations import NOT_KNOWN, ROOM, LabelRelations


@dataclass(frozen=True, eq=False, kw_only=True)
class MultiLabelHead(Head):
    """`log_prior` shifts each label with a frequency, so that the unlabelled photos have that rate."""

    centre: np.ndarray  # (d,)
    metric: Metric
    weights: np.ndarray  # (labels, d), over each label's deviation
    linear: np.ndarray  # (labels, d): the texts' part, likewise
    rates: np.ndarray  # (labels,)
    slopes: np.ndarray  # (3,): of the `terms`
    relations: LabelRelations

    def terms(self, features: np.ndarray) -> list[np.ndarray]:
        centred = features - self.centre
        scores = warped_pair(centred, self.metric)[0] @ self.weights.T + centred @ self.linear.T
        return [scores, logit(self.rates), np.ones_like(self.rates)]

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.slopes[0] * self.terms(features)[0] + self._bias

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        parts = (
            expit(self.logits(features[rows])) for rows in chunks(max(len(features), 1), features.shape[1])
        )
        return self.relations.probabilities(np.concatenate(list(parts)))

    def in_distribution(self, features: np.ndarray) -> np.ndarray:
        return unit(features) @ unit(self.centre)

    def write(self, graph: Graph, features: str) -> tuple[str, str]:
        apply, constant = graph.apply, graph.constant
        apply("Sub", features, constant("centre", self.centre), output=CENTRED)
        self.metric.write(graph.part("warp"))
        squared = graph.reduce("ReduceSum", apply("Mul", WARPED, CENTRED))
        directions = apply(
            "Div", WARPED, apply("Sqrt", apply("Max", squared, constant("least_square", SHORTEST)))
        )
        linear, weights = (
            constant(name, self.slopes[0] * getattr(self, name)) for name in ("linear", "weights")
        )
        text = apply("Gemm", CENTRED, linear, constant("bias", self._bias), transB=1)
        cosines = apply("Mul", graph.unit(features), constant("usual", unit(self.centre)))
        return apply("Gemm", directions, weights, text, transB=1), graph.reduce(
            "ReduceSum", cosines, keep=False
        )

    def write_probabilities(self, graph: Graph, logits: str) -> str:
        apply, free, relations = graph.apply, graph.apply("Sigmoid", logits), self.relations
        if relations.is_empty:
            return free
        one, masks = graph.constant("one", 1), (relations.below, relations.below.T, relations.excludes)
        below, above, rivals = (
            write_mask(graph, f"mask_{number}", mask) for number, mask in enumerate(masks)
        )
        lowered = apply("Sub", one, write_largest(graph, apply("Sub", one, free), above))
        ordered = apply(
            "Mul", apply("Add", write_largest(graph, free, below), lowered), graph.constant("half", 0.5)
        )
        both = apply(
            "Mul", apply("Add", ordered, write_largest(graph, ordered, rivals)), graph.constant("room", ROOM)
        )
        return write_largest(graph, apply("Div", ordered, apply("Max", one, both)), below)

    @property
    def _bias(self) -> np.ndarray:
        return self.slopes[1] * logit(self.rates) + self.slopes[2] + self.log_prior


def write_mask(graph: Graph, name: str, mask: np.ndarray) -> str:
    """A mask (labels, labels) as floats (labels, 1, labels). The file holds a byte for each."""
    return graph.apply("Cast", graph.constant(name, mask[:, None], np.uint8), to=1)


def write_largest(graph: Graph, values: str, mask: str) -> str:
    """`label_relations.largest` as ONNX nodes."""
    return graph.apply("Transpose", graph.reduce("ReduceMax", graph.apply("Mul", mask, values), keep=False))


@dataclass(frozen=True, kw_only=True)
class MultiLabelEstimator(WarpEstimator):
    """The multi-label head's settings. Held-out labels may change the first four, the warp and the scale."""

    logit_scale: float = 3.5
    rate_weight: float = 0.45
    offset: float = -0.08
    ridge: float = 0.4

    strength: float = 2.0  # of the warp
    neighbours: int = 6
    sample: int = 2000  # photos that give the centre, the warp and the neighbours
    shared_above: int = 300  # photos
    text_weight: float = 0.14  # of a standardised image-text cosine, times the root of the label's deviation
    text_centring: float = 0.8  # the share of the mean text that is taken from each
    trusted_correlations: tuple[float, float] = (0.03, 0.2)  # of texts with labels: no trust, and full trust
    prior_labels: float = 40.0  # how many cells of the table the belief in the texts is worth
    least_pool: int = 30  # photos, on which a frequency is met

    name = "multi-label"
    calibrated = (Weight("logit_scale", 0.5), Weight("rate_weight", 0.3), Weight("offset", 0.3, False))

    def fit(self, data: TrainingData) -> MultiLabelHead:
        head, pool = _Geometry(data, self).head(data, self), np.flatnonzero(data.labels == UNLABELLED)
        if data.frequencies is None or len(pool) < self.least_pool:
            return head
        logits = head.logits(data.features[spread(pool, self.sample)])
        return replace(head, log_prior=rate_shift(logits, data.frequencies.shares))

    def fit_folds(self, data: TrainingData, folds: Sequence[TrainingData], memo: dict) -> list[Head]:
        """With many photos, the folds share all that uses no label. With few, even their mean would leak."""
        if self.warp not in memo:
            is_shared = np.sum(data.labels != IGNORED) > self.shared_above
            memo[self.warp] = (
                [_Geometry(data, self)] * len(folds)
                if is_shared
                else [_Geometry(each, self) for each in folds]
            )
        return [geometry.head(fold, self) for geometry, fold in zip(memo[self.warp], folds, strict=True)]

    def search_space(self) -> dict[str, list[list[Any]]]:
        return {
            "ridge": [[self.ridge * 4**step for step in (1, 2)], [self.ridge / 4**step for step in (1, 2)]]
        }


def warped_pair(centred: np.ndarray, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """u(h) and h, (n, d) each, divided by √⟨u(h), h⟩. Their product is the cosine under the warp."""
    warped = metric(centred)
    lengths = np.sqrt(row_dots(warped, centred).clip(SHORTEST))[:, None]
    return warped / lengths, centred / lengths


def ridge_weights(warped: np.ndarray, plain: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    """(k, d): kernel ridge regression of `targets` (n, k), solved in the smaller of the two spaces."""
    if len(plain) < plain.shape[1]:
        return (
            np.linalg.solve(warped @ plain.T + ridge * np.eye(len(plain), dtype=np.float32), targets).T
            @ plain
        )
    return np.linalg.solve(
        plain.T @ warped + ridge * np.eye(plain.shape[1], dtype=np.float32), plain.T @ targets
    ).T


def rate_shift(logits: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(labels,): what to add to `logits` (n, labels) to meet each rate on average, or 0 for NaN."""
    low, high = np.full((2, len(rates)), [[-8.0], [8.0]])
    for _ in range(20):
        is_short = expit(logits + (middle := (low + high) / 2)).mean(axis=0) < rates
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return np.where(np.isnan(rates), 0, low).astype(np.float32)


class _Geometry:
    """The centre, the warp and the names' scores: all of a fit that uses no label."""

    def __init__(self, data: TrainingData, settings: MultiLabelEstimator) -> None:
        sample = data.features[spread(np.flatnonzero(data.labels != IGNORED), settings.sample)]
        self._centre = sample.sum(axis=0) / np.float32(max(len(sample), 1))
        directions, count = unit(centred := sample - self._centre), min(settings.neighbours, len(sample))
        nearest = np.argpartition(directions @ directions.T, -count, axis=1)[:, -count:]
        anchors = directions - directions[nearest].mean(axis=1)
        self._metric, self._relations = _metric(anchors, data, settings), LabelRelations.of(data.classes)

        text = np.mean(
            [*data.texts.values()] or [np.zeros((len(data.classes), len(self._centre)), np.float32)], axis=0
        )
        text = text - np.float32(settings.text_centring) * text.mean(axis=0)
        text /= np.where((spreads := (centred @ text.T).std(axis=0)) > 1e-6, spreads, np.inf)[:, None]
        self._text = text

    def head(self, data: TrainingData, settings: MultiLabelEstimator) -> MultiLabelHead:
        """Regress what the prior leaves unexplained. Labels known on the same photos share a solve."""
        assert data.tags is not None
        centred, tags = data.features[data.labelled] - self._centre, data.tags[data.labelled]
        known, rates = tags != NOT_KNOWN, _rates(tags, data.frequencies)
        deviations = np.sqrt(rates * (1 - rates))[:, None]
        agreement = np.sum((centred @ self._text.T) * (tags - rates) / deviations.T, where=known)
        trusted, belief = settings.trusted_correlations, settings.prior_labels
        trust = float(np.interp((agreement + belief * trusted[1]) / (known.sum() + belief), trusted, [0, 1]))
        linear = settings.text_weight * trust * np.sqrt(deviations) * self._text

        (warped, plain), weights = warped_pair(centred, self._metric), np.zeros_like(linear)
        left = tags - rates - centred @ linear.T
        masks, mask_of = np.unique(known, axis=1, return_inverse=True)
        for number, rows in enumerate(masks.T if len(tags) else ()):
            labels = mask_of.ravel() == number
            weights[labels] = ridge_weights(warped[rows], plain[rows], left[rows][:, labels], settings.ridge)
        return MultiLabelHead(
            log_prior=data.log_prior,
            trust={"names": trust} if data.texts else {},
            centre=self._centre,
            metric=self._metric,
            weights=(weights / deviations).astype(np.float32),
            linear=(linear / deviations).astype(np.float32),
            rates=rates,
            slopes=settings.logit_scale * np.array([1, settings.rate_weight, settings.offset], np.float32),
            relations=self._relations,
        )


def _rates(tags: np.ndarray, frequencies: Frequencies | None) -> np.ndarray:
    """(labels,): the given ones, or else the labels' own, drawn towards one in five."""
    rates = (np.sum(tags == 1, axis=0) + 1) / (np.sum(tags != NOT_KNOWN, axis=0) + 5)
    if frequencies:
        rates = np.where(np.isnan(frequencies.shares), rates, frequencies.shares)
    return rates.clip(1e-3, 1 - 1e-3).astype(np.float32)


def _metric(anchors: np.ndarray, data: TrainingData, settings: MultiLabelEstimator) -> Metric:
    if settings.warp == "none" or len(anchors) <= settings.neighbours:
        return metrics.NoWarp()
    if settings.warp == "symmetric":
        return metrics.from_anchors(anchors, len(anchors), settings.strength)
    stored = data.classes.taxonomy.restricted_to(data.classes.nodes).to_dict()
    taxonomy = Taxonomy.from_dict(stored | {"siblings_exclude": False})
    return metrics.hinged(
        anchors[spread(np.arange(len(anchors)), 1000)], len(anchors), taxonomy, settings.strength
    )
