"""All that a head may be fitted on, as arrays, and the kinds of knowledge that can be left out of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.frequencies import Frequencies

UNLABELLED, IGNORED, OUTSIDE = -1, -2, -3
"""The last is the label of a photo that belongs to no class."""


class PseudoLabels(NamedTuple):
    """Each image's likeliest classes and their probabilities, both (n, k)."""

    classes: np.ndarray
    weights: np.ndarray

    @property
    def likeliest(self) -> np.ndarray:
        return self.classes[np.arange(len(self.classes)), self.weights.argmax(axis=1)]


@dataclass(frozen=True, eq=False)
class TrainingData:
    features: np.ndarray  # (n, d), float32
    labels: np.ndarray  # (n,): a class, one of those three, or len(classes) + a row of `coarse`
    classes: Classes
    coarse: np.ndarray  # (coarse labels, classes), bool: the classes that each allows
    texts: dict[str, np.ndarray] = field(default_factory=dict)
    """Each wording of the classes, (classes, d), such that ⟨features, text⟩ is a cosine."""
    frequencies: Frequencies | None = None
    groups: np.ndarray | None = None  # (n,), from 0: images with one number are held out together
    picked: np.ndarray | None = None  # (n,) bool: the labels that a model asked for
    tuned_on: np.ndarray | None = None  # (n,) bool: the labels that shaped the features or `pseudo_labels`
    pseudo_labels: PseudoLabels | None = None  # a better model's, for all n rows; those of the pool count
    rehearsal: np.ndarray | None = None
    """(n, d): if all labels shaped `features`, features that only `tuned_on` shaped. Tests use these."""
    variety: float = 1.0  # from 0 to 1: how much the images differ as wholes, to the encoder
    tags: np.ndarray | None = None
    """(n, classes): 1, 0 or −1 for not known, if an image may have several labels. Each image with any then
    has the label 0, so that folds treat all alike, and `frequencies` has each label's rate or NaN."""

    @classmethod
    def of(cls, features: np.ndarray, labels: Sequence[str | None], classes: Classes) -> Self:
        """Number the `labels`. One with a single class below it is that class."""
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
        return (self.labels == UNLABELLED) | (self.labels >= len(self.classes))

    @property
    def fair(self) -> np.ndarray:
        """(n,) bool: the labelled images that can test a model, being neither picked nor tuned on."""
        unfair = [rows for rows in (self.picked, self.tuned_on) if rows is not None]
        return self.labelled & ~np.any(unfair, axis=0)

    @property
    def group_numbers(self) -> np.ndarray:
        """(n,): `groups`, or without any a number of its own for each image."""
        return np.arange(len(self.labels)) if self.groups is None else self.groups

    @property
    def shots(self) -> np.ndarray:
        """(classes,): how many labels each has."""
        return np.bincount(self.labels[self.labelled], minlength=len(self.classes))

    @property
    def examples(self) -> np.ndarray:
        """(classes,): how many labelled images show each."""
        return self.shots if self.tags is None else np.sum(self.tags[self.labelled] == 1, axis=0)

    @property
    def log_prior(self) -> np.ndarray:
        """(classes,): the log of each class's share, relative to an even one."""
        if self.frequencies is None or self.tags is not None:
            return np.zeros(len(self.classes), np.float32)
        return np.log(self.frequencies.by_class * len(self.classes)).astype(np.float32)

    def of_rows(self, rows: np.ndarray) -> Self:
        """Copy out some labelled rows."""
        by_row = {
            name: getattr(self, name)
            for name in ("features", "labels", "groups", "picked", "tuned_on", "tags")
        }
        taken = {name: column[rows] for name, column in by_row.items() if column is not None}
        return replace(self, **taken, pseudo_labels=None, rehearsal=None)

    def ignoring(self, rows: np.ndarray) -> Self:
        """Mark the mask `rows` as `IGNORED`. Nothing is copied, and every row keeps its number."""
        return replace(self, labels=np.where(rows, IGNORED, self.labels))


@dataclass(frozen=True)
class Ablation:
    """One kind of knowledge, whose gain is measured by fitting without it."""

    title: str
    is_given: Callable[[TrainingData], bool]
    remove: Callable[[TrainingData], TrainingData]


def _without_texts(*wordings: str) -> Callable[[TrainingData], TrainingData]:
    return lambda given: replace(
        given, texts={wording: text for wording, text in given.texts.items() if wording not in wordings}
    )


def _without_taxonomy(given: TrainingData) -> TrainingData:
    flat = replace(given.classes, taxonomy=Taxonomy.flat(given.classes.nodes))
    return replace(_without_texts("name and parent")(given), classes=flat)


ABLATIONS = {
    "names": Ablation(
        "Class names", lambda given: "name" in given.texts, _without_texts("name", "name and parent")
    ),
    "descriptions": Ablation(
        "Descriptions", lambda given: "description" in given.texts, _without_texts("description")
    ),
    "taxonomy": Ablation(
        "Taxonomy",
        lambda given: any(1 < len(rows) < len(given.classes) for rows in given.classes.below.values()),
        _without_taxonomy,
    ),
    "coarse": Ablation(
        "Coarse labels",
        lambda given: bool((given.labels >= len(given.classes)).any()),
        lambda given: given.ignoring(given.labels >= len(given.classes)),
    ),
    "unlabelled": Ablation(
        "Unlabelled photos",
        lambda given: bool((given.labels == UNLABELLED).any()),
        lambda given: given.ignoring(given.labels == UNLABELLED),
    ),
    "frequencies": Ablation(
        "Frequencies",
        lambda given: given.frequencies is not None,
        lambda given: replace(given, frequencies=None),
    ),
}
