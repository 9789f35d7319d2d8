"""From class probabilities to answers: the likeliest classes, and an ancestor when none is likely enough."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

__all__ = ["Guess", "Prediction", "back_off", "likeliest"]


class Guess(NamedTuple):
    label: str
    probability: float


@dataclass(frozen=True)
class Prediction:
    image: Path
    top: tuple[Guess, ...]
    """The likeliest classes, best first."""
    ancestor: Guess | None
    """The narrowest likely enough node of the taxonomy, when no class is likely enough."""
    unlike_any_class: bool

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


def back_off(probabilities: np.ndarray, groups: Mapping[str, np.ndarray], confidence: float) -> Guess | None:
    """The first of `groups`, which come narrowest first, to reach a `confidence` that no class reaches."""
    if probabilities.max() >= confidence:
        return None
    for name, members in groups.items():
        total = float(probabilities[members].sum())
        if total >= confidence:
            return Guess(name, min(total, 1.0))
    return None
