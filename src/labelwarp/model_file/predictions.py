"""What a classifier says of one image."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

__all__ = ["Guess", "Prediction", "likeliest"]


class Guess(NamedTuple):
    """A class or a group (`label`), and its `probability` from 0 to 1."""

    label: str
    probability: float


@dataclass(frozen=True)
class Prediction:
    """What a classifier says of one image.

    Attributes:
        image: Its path. An image in memory has one such as `<image 3>`, by its position.
        answer: The decision, as a `Guess` of a class or a group. None means unknown.
        label: The likeliest class, whatever the decision.
        probability: That class's probability.
        top: The likeliest classes, best first.
        ancestor: The narrowest group that is likely enough, where no class is.
        unlike_any_class: Whether the image is too unlike all that the model was fitted on.
    """

    image: Path
    top: tuple[Guess, ...]
    ancestor: Guess | None
    unlike_any_class: bool
    answer: Guess | None = None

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
