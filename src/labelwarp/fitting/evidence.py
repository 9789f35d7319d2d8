"""All that a fit may use, as arrays, and the kinds of knowledge that can be left out of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.frequencies import Frequencies

UNLABELLED, IGNORED = -1, -2
DRIFT = 0.06


@dataclass(frozen=True, eq=False)
class Evidence:
    features: np.ndarray  # (n, d), float32
    labels: np.ndarray  # (n,): a class, UNLABELLED, IGNORED, or len(classes) + a row of `coarse`
    classes: Classes
    coarse: np.ndarray  # (coarse labels, classes), bool: the classes that each allows
    texts: dict[str, np.ndarray] = field(default_factory=dict)
    """Each wording of the classes, (classes, d), such that ⟨features, text⟩ is a cosine."""
    frequencies: Frequencies | None = None
    groups: np.ndarray | None = None  # (n,), from 0: images with one number are held out together
    student: slice | None = None
    """The columns on which alone the shipped model works, once all of them have sorted the pool."""
    picked: np.ndarray | None = None
    """(n,) bool: the labels that a model chose or was tuned on. No fair test, so none is held out."""
    drift: float = DRIFT
    """A further error of the range's lower end: labels gathered together are more alike than later photos."""

    @classmethod
    def of(cls, features: np.ndarray, labels: Sequence[str | None], classes: Classes) -> Self:
        """A label with a single class below it is that class."""
        members = {label: classes.members(label) for label in sorted(set(labels) - {None}, key=str) if label}
        numbers = {label: rows[0] for label, rows in members.items() if len(rows) == 1}
        several = [label for label, rows in members.items() if len(rows) > 1]
        coarse = np.zeros((len(several), len(classes)), bool)
        for row, label in enumerate(several):
            coarse[row, members[label]] = True
            numbers[label] = len(classes) + row
        coded = np.array([numbers.get(label or "", UNLABELLED) for label in labels], np.int64)
        return cls(np.asarray(features, np.float32), coded, classes, coarse)

    @property
    def labelled(self) -> np.ndarray:
        """(n,) bool: the images with one class."""
        return (self.labels >= 0) & (self.labels < len(self.classes))

    @property
    def pool(self) -> np.ndarray:
        """(n,) bool: the images whose class is to be guessed."""
        return ~self.labelled & (self.labels != IGNORED)

    @property
    def fair(self) -> np.ndarray:
        """(n,) bool: the labelled images that can test a model."""
        return self.labelled if self.picked is None else self.labelled & ~self.picked

    @property
    def group_numbers(self) -> np.ndarray:
        """(n,): `groups`, or without any a number of its own for each image."""
        return np.arange(len(self.labels)) if self.groups is None else self.groups

    @property
    def shots(self) -> np.ndarray:
        """(classes,): how many labels each has."""
        return np.bincount(self.labels[self.labelled], minlength=len(self.classes))

    def shipped(self, features: np.ndarray) -> np.ndarray:
        """(…, d) -> the columns that the shipped model sees."""
        return features[..., self.student or slice(None)]

    def ignoring(self, rows: np.ndarray) -> Self:
        """`rows` is a mask. They stay in place, so nothing is copied and every row keeps its number."""
        return replace(self, labels=np.where(rows, IGNORED, self.labels))


@dataclass(frozen=True)
class Knowledge:
    """One optional input. Its gain is measured by fitting without it."""

    is_given: Callable[[Evidence], bool]
    remove: Callable[[Evidence], Evidence]


def _without_texts(*wordings: str) -> Callable[[Evidence], Evidence]:
    return lambda given: replace(
        given, texts={wording: text for wording, text in given.texts.items() if wording not in wordings}
    )


def _without_taxonomy(given: Evidence) -> Evidence:
    flat = replace(given.classes, taxonomy=Taxonomy.flat(given.classes.nodes))
    return replace(_without_texts("name and parent")(given), classes=flat)


KNOWLEDGE = {
    "names": Knowledge(lambda given: "name" in given.texts, _without_texts("name", "name and parent")),
    "descriptions": Knowledge(lambda given: "description" in given.texts, _without_texts("description")),
    "taxonomy": Knowledge(
        lambda given: any(1 < len(rows) < len(given.classes) for rows in given.classes.below.values()),
        _without_taxonomy,
    ),
    "coarse": Knowledge(
        lambda given: bool((given.labels >= len(given.classes)).any()),
        lambda given: given.ignoring(given.labels >= len(given.classes)),
    ),
    "unlabelled": Knowledge(
        lambda given: bool((given.labels == UNLABELLED).any()),
        lambda given: given.ignoring(given.labels == UNLABELLED),
    ),
    "frequencies": Knowledge(
        lambda given: given.frequencies is not None, lambda given: replace(given, frequencies=None)
    ),
}
