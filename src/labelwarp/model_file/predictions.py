"""What a classifier says of one image."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

__all__ = ["Guess", "Prediction", "columns", "likeliest"]


class Guess(NamedTuple):
    """A class or a group (`label`), and its `probability` from 0 to 1."""

    label: str
    probability: float


class Prediction(Mapping[str, Any]):
    """What a classifier says of one image. As a mapping it is a table's row, for `pd.DataFrame(predictions)`.

    Attributes:
        image: Its path. An image in memory has one such as `<image 3>`, by its position.
        answer: The decision, as a `Guess` of a class or a group. None means unknown.
        label: The likeliest class, whatever the decision.
        probability: That class's probability.
        top: The likeliest classes, best first.
        ancestor: The narrowest group that is likely enough, where no class is.
        unlike_any_class: Whether the image is too unlike all that the model was fitted on.
        probabilities: That of every class, if `all_probabilities` was given. Otherwise it is empty.
        anomaly: For a model with a normal class, the log of the odds that the image is abnormal. Or None.
        evidence: The map that `explain` draws, as an array (side, side). Or None.
        labels: For several labels an image, those that it has, the likeliest first. Otherwise None.
    """

    # No dataclass: pandas would make columns of its fields, and a Path is equal to no table's text.
    def __init__(
        self,
        image: Path,
        top: tuple[Guess, ...],
        ancestor: Guess | None,
        unlike_any_class: bool,
        answer: Guess | None = None,
        probabilities: Mapping[str, float] | None = None,
        anomaly: float | None = None,
        evidence: np.ndarray | None = None,
        labels: tuple[str, ...] | None = None,
    ) -> None:
        self.image, self.top, self.ancestor, self.answer = image, top, ancestor, answer
        self.unlike_any_class, self.probabilities = unlike_any_class, dict(probabilities or {})
        self.anomaly, self.evidence, self.labels = anomaly, evidence, labels

    @property
    def label(self) -> str:
        return self.top[0].label

    @property
    def probability(self) -> float:
        return self.top[0].probability

    def __repr__(self) -> str:
        answer = f"{self.answer.label!r} {self.answer.probability:.2f}" if self.answer else "unknown"
        answer = answer if self.labels is None else repr(list(self.labels))
        likeliest = ", ".join(f"{label!r} {probability:.2f}" for label, probability in self.top)
        return f"<Prediction for {str(self.image)!r}: {answer}; likeliest {likeliest}>"

    def __hash__(self) -> int:
        return hash((str(self.image), self.top))

    def __getitem__(self, column: str) -> Any:
        return self._row[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._row)

    def __len__(self) -> int:
        return len(self._row)

    @cached_property
    def _row(self) -> dict[str, Any]:
        cells = [str(self.image), *self.top[0], *(self.ancestor or (None, None)), self.unlike_any_class]
        cells += [cell for guess in (*self.top[1:], self.answer) for cell in guess or (None, None)]
        more = {"anomaly": self.anomaly, "labels": None if self.labels is None else ";".join(self.labels)}
        more = {name: cell for name, cell in more.items() if cell is not None}
        cells += [*more.values(), *self.probabilities.values()]
        return dict(zip(columns(len(self.top), self.probabilities, more), cells, strict=True))


def columns(top_k: int, classes: Iterable[str] = (), more: Iterable[str] = ()) -> list[str]:
    """Name the columns of a table of predictions, with a probability for each of `classes`."""
    return [
        *("image", "label", "probability", "ancestor", "ancestor_probability", "unlike_any_class"),
        *(f"{column}_{rank}" for rank in range(2, top_k + 1) for column in ("label", "probability")),
        *("answer", "answer_probability"),
        *more,
        *(f"p_{name}" for name in classes),
    ]


def likeliest(
    probabilities: np.ndarray, classes: Sequence[str], count: int, distances: np.ndarray | None = None
) -> tuple[Guess, ...]:
    """The first `count` classes by one image's `probabilities` (classes,).

    With `distances` (classes, classes), by the least expected distance instead (CRM, Karthik et al. 2021).
    """
    costs = -probabilities if distances is None else distances @ probabilities
    order = np.argsort(costs, kind="stable")[:count]
    return tuple(Guess(classes[index], float(probabilities[index])) for index in order)
