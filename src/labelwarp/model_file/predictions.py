"""What a classifier says of one image."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

__all__ = ["Guess", "Prediction", "likeliest"]


class Guess(NamedTuple):
    label: str
    probability: float


@dataclass(frozen=True)
class Prediction:
    image: Path
    """An image in memory has a path such as `<image 3>`, by its position."""
    top: tuple[Guess, ...]
    """The likeliest classes, best first."""
    ancestor: Guess | None
    """The narrowest likely enough node of the taxonomy, when no class is likely enough."""
    unlike_any_class: bool
    answer: Guess | None = None
    """The decision: a class, an ancestor, or None for unknown."""

    @property
    def label(self) -> str:
        return self.top[0].label

    @property
    def probability(self) -> float:
        return self.top[0].probability


def likeliest(
    probabilities: np.ndarray, classes: Sequence[str], count: int, distances: np.ndarray | None = None
) -> tuple[Guess, ...]:
    """The first `count` classes by one image's `probabilities` (classes,).

    With `distances` (classes, classes), by the least expected distance instead (CRM, Karthik et al. 2021).
    """
    costs = -probabilities if distances is None else distances @ probabilities
    order = np.argsort(costs, kind="stable")[:count]
    return tuple(Guess(classes[index], float(probabilities[index])) for index in order)
