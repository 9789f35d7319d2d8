"""Q: what share of the images each class, or each node above some classes, is known to have."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from labelwarp.errors import LabelwarpError, choose, listed, suggestion
from labelwarp.taxonomy.graph import Taxonomy
from labelwarp.taxonomy.groups import classes_below

Given = Mapping[str, float | str]
"""By name: fractions, percentages such as "30%", or counts."""

SMALLEST_SHARE = 1e-6  # the divergence from a share of zero would be infinite
_ROUNDING = 0.02  # how far from one a complete Q may sum
_LABELS_TOLERATED = 10  # labels are seldom a fair sample, so a class may be this much commoner among them
_WHOLES = {"fractions": 1, "percentages": 100, "counts": None}


class Frequencies(NamedTuple):
    """Q as a distribution over cells, which are disjoint sets of classes.

    A named node's cell leaves out what is named below it, and all unnamed classes share one cell.
    """

    cell_of_class: np.ndarray  # (classes,)
    shares: np.ndarray  # (cells,): positive, with a sum of one
    raised: tuple[int, ...] = ()  # the cells that the labels contradicted, whose share is only a floor

    @classmethod
    def of_classes(cls, counts: np.ndarray) -> "Frequencies":
        return cls(np.arange(len(counts)), normalised(counts / counts.sum()))

    @property
    def by_class(self) -> np.ndarray:
        """(classes,): each cell's share, divided evenly among its classes."""
        return (self.shares / np.bincount(self.cell_of_class))[self.cell_of_class]

    def with_noise(self, deviation: float, rng: np.random.Generator) -> "Frequencies":
        """Section 3 of Chen and Yin: Gaussian errors, as in a person's knowledge."""
        noisy = self.shares + rng.normal(0, deviation, len(self.shares))
        return self._replace(shares=normalised(np.maximum(noisy, self.shares / 10)))  # no class vanishes

    def floored(self, shots: np.ndarray, images: int) -> "Frequencies":
        """Raise the shares that the labels contradict to a tenth of their share of the labels.

        `shots` (classes,) counts the labels among `images` photos. A share is contradicted if the labelled
        photos alone are ten times as many as it allows.
        """
        least = np.bincount(self.cell_of_class, shots, len(self.shares)) / _LABELS_TOLERATED
        raised = (self.shares * images < least) | ((self.shares <= SMALLEST_SHARE) & (least > 0))
        if not raised.any():
            return self
        return self._replace(raised=tuple(np.flatnonzero(raised).tolist())).at_least(least / shots.sum())

    def at_least(self, found: np.ndarray) -> "Frequencies":
        """Lift the `raised` cells to `found` (cells,) where that is more. The other cells make room."""
        if not self.raised:
            return self
        is_raised = np.isin(np.arange(len(found)), self.raised)
        lifted, kept = is_raised * np.maximum(self.shares, found), ~is_raised * self.shares
        return self._replace(shares=normalised(lifted + kept * (1 - lifted.sum()) / kept.sum()))


def normalised(shares: np.ndarray) -> np.ndarray:
    positive = shares.clip(min=SMALLEST_SHARE)
    return positive / positive.sum()


def partition(
    given: Given, classes: Sequence[str], taxonomy: Taxonomy | None = None, unit: str | None = None
) -> Frequencies:
    """Check Q, which may be partial and may name inner nodes, and turn it into cells."""
    if not given:
        raise LabelwarpError("The frequencies are empty. Give the share of at least one class.")
    members = _members([str(name) for name in given], classes, taxonomy)
    names = sorted(members, key=lambda name: -len(members[name]))  # a node before those below it
    cell_of_class, outer = np.zeros(len(classes), np.int64), []  # cell 0 is the unnamed rest
    for cell, name in enumerate(names, start=1):
        around = np.unique(cell_of_class[members[name]])
        if len(around) > 1:
            raise LabelwarpError(
                f"The frequencies name {name!r} and {names[around[-1] - 1]!r}, which share only some of "
                "their classes. Leave one of them out."
            )
        cell_of_class[members[name]] = cell
        outer.append(around[0])

    occupied = np.bincount(cell_of_class, minlength=len(names) + 1) > 0
    values = {str(name): value for name, value in given.items()}
    fractions = _fractions([(name, values[name]) for name in names], np.equal(outer, 0), occupied[0], unit)
    shares = np.concatenate([[1.0], fractions])
    np.subtract.at(shares, outer, fractions)
    for cell, share in enumerate(shares):
        if share < -1e-9 if occupied[cell] else abs(share) > _ROUNDING:
            whole, what = (fractions[cell - 1], f" below {names[cell - 1]!r}") if cell else (1.0, "")
            raise LabelwarpError(
                f"The frequencies{what} add up to {whole - share:.4g}, "
                f"{'more' if share < 0 else 'less'} than {whole:.4g}. "
                "Correct them, or say that their unit is percentages or counts."
            )
    return Frequencies((occupied.cumsum() - 1)[cell_of_class], normalised(shares[occupied]))


def _members(names: Sequence[str], classes: Sequence[str], taxonomy: Taxonomy | None) -> dict[str, list[int]]:
    """The classes that each name covers."""
    taxonomy = Taxonomy.flat(classes) if taxonomy is None else taxonomy
    below = classes_below(taxonomy, taxonomy.match(classes))
    members = {name: below.get(taxonomy.find(name) or "", []) for name in names}
    if unknown := [name for name, found in members.items() if not found]:
        raise LabelwarpError(
            f"The frequencies name {listed(map(repr, unknown))}, which is neither a class nor a node above "
            f"one.{suggestion(unknown[0], below)} In YAML, quote names such as 'no' and '007'."
        )
    return members


def _fractions(
    values: Sequence[tuple[str, float | str]], outermost: np.ndarray, partial: bool, unit: str | None
) -> np.ndarray:
    numbers = np.empty(len(values))
    for index, (name, value) in enumerate(values):
        number = as_number(value)
        if number is None or number < 0:
            raise LabelwarpError(
                f"The frequency of {name!r} is {value!r}. Give a number that is 0 or more, such as 1200."
            )
        numbers[index] = number
    percent = np.array([str(value).endswith("%") for _, value in values])
    if unit is None:
        counted = not partial and not percent.any() and numbers.any() and (numbers % 1 == 0).all()
        unit = "counts" if counted else "fractions"
    whole = choose(_WHOLES, unit, "unit of frequencies") or numbers[outermost].sum()
    if unit == "counts" and (partial or percent.any() or not whole):
        raise LabelwarpError("Counts must cover every class, and some image. Otherwise give fractions.")
    return numbers / np.where(percent, 100, whole)


def as_number(value: object) -> float | None:
    text = str(value).removesuffix("%").strip()
    head, comma, tail = text.partition(",")
    if comma and (head == "0" or len(tail) != 3):  # a decimal comma; 1,200 could be either, so it is refused
        text = f"{head}.{tail}"
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
