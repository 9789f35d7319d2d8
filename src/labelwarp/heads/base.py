"""What every head is: an `Estimator` holds its settings, and fits a `Head` that gives logits."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
from scipy.special import softmax

from labelwarp.heads.data import TrainingData
from labelwarp.rows import chunks
from labelwarp.threads import thread_map

Warp = Literal["none", "symmetric", "hinged"]


class Graph(Protocol):
    """The ONNX graph that a head appends its nodes to. Tensors are passed by name."""

    def constant(self, name: str, value: Any, dtype: type = np.float32) -> str: ...

    def apply(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str: ...

    def reduce(self, operator: str, rows: str, keep: bool = True) -> str:
        """Apply a reduction such as `ReduceSum` to each row: (…, k) -> (…, 1), or (…,) without `keep`."""

    def unit(self, rows: str) -> str:
        """Scale each row to length one."""

    def largest(self, rows: str, count: int) -> str:
        """The `count` largest of each row, from the largest down."""

    def part(self, name: str) -> "Graph":
        """The same graph, with names that start `labelwarp.NAME/`."""

    def add_module(self, module: Any, width: int) -> None:
        """Append a traced torch module, from this part's tensor `h` to its `u`, both (N, width)."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Head(ABC):
    """A fitted classifier of features (n, d)."""

    log_prior: np.ndarray  # (classes,): `TrainingData.log_prior`, which the logits include
    trust: Mapping[str, float] = field(default_factory=dict)  # from 0 to 1, for each knowledge that it weighs
    unlike_below: float | None = None  # the in-distribution threshold, if the head is built on it

    @abstractmethod
    def logits(self, features: np.ndarray) -> np.ndarray:
        """(n, d) -> (n, classes)."""

    @abstractmethod
    def in_distribution(self, features: np.ndarray) -> np.ndarray:
        """(n, d) -> (n,): higher for images more like those that it was fitted on."""

    @abstractmethod
    def write(self, graph: Graph, features: str) -> tuple[str, str]:
        """Append `logits` and `in_distribution` as ONNX nodes, and return the names of the two results."""

    def terms(self, features: np.ndarray) -> Sequence[np.ndarray]:
        """Split the logits, less the prior, into one term for each of `Estimator.calibrated`."""
        return [self.logits(features) - self.log_prior]

    def write_probabilities(self, graph: Graph, logits: str) -> str:
        """Append `probabilities` as ONNX nodes, and return the name of the result."""
        return graph.apply("Softmax", logits, axis=1)

    def metadata(self) -> dict[str, Any]:
        """What the model file stores beside the nodes, as JSON."""
        return {}

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """(n, d) -> (n, classes)."""
        found = np.empty((len(features), len(self.log_prior)), features.dtype)
        for rows in chunks(len(features), max(found.shape[1], features.shape[1])):
            found[rows] = softmax(self.logits(features[rows]), axis=1)
        return found


class Weight(NamedTuple):
    """A field of an estimator that held-out labels fit, under a normal prior about its present value."""

    field: str
    spread: float  # the prior's standard deviation
    positive: bool = True  # then the prior is on its logarithm


@dataclass(frozen=True, kw_only=True)
class Estimator(ABC):
    """The settings of one kind of head."""

    logit_scale: float = 1.0  # multiplies all of the logits but the prior

    name: ClassVar[str]
    calibrated: ClassVar[tuple[Weight, ...]] = (Weight("logit_scale", 1.0),)
    """The logit scale, and then the weight of each further term of `Head.terms`, relative to the first."""

    @classmethod
    def default(cls, data: TrainingData) -> Self:
        """The settings that serve where the labels cannot tell."""
        return cls()

    @abstractmethod
    def fit(self, data: TrainingData) -> Head:
        """Fit a head. Rows marked `IGNORED` must have no effect on it."""

    def fit_folds(self, data: TrainingData, folds: Sequence[TrainingData], memo: dict) -> list[Head]:
        """Fit a head on each fold of `data`. `memo` keeps work that other settings can reuse."""
        return list(thread_map(self.fit, folds))

    def search_space(self) -> dict[str, list[list[Any]]]:
        """For each field that cross-validation may change, runs of values that lead away from this one."""
        return {}

    def proxy(self) -> Self:
        """A faster estimator that stands in for this one while settings and knowledge are tried."""
        return self


@dataclass(frozen=True, kw_only=True)
class WarpEstimator(Estimator):
    """One whose metric is the warp. A fit compares its forms."""

    warp: Warp = "symmetric"

    @classmethod
    def default(cls, data: TrainingData, warp: Warp = "symmetric") -> Self:
        return cls(warp=warp)

    def proxy(self) -> Self:
        return replace(self, warp="symmetric") if self.warp == "hinged" else self
