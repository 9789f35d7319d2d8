"""One prototype a class, fitted on features and extended without training."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from labelwarp.errors import LabelwarpError, listed, suggestion
from labelwarp.research.prototypes.scoring import (
    Prior,
    Spread,
    Tuning,
    class_means,
    familiarity,
    nearest_class_mean,
    unit,
)
from labelwarp.research.prototypes.tuning import tune
from labelwarp.rows import COMMON
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.groups import classes_below

__all__ = ["Prototypes", "fit_prototypes", "nearest_class_mean"]

log = logging.getLogger(__name__)

_UNTUNED_LOGIT_GAP = 10.0
"""Without tuning: the mean difference of logits between an image on one prototype and the other classes."""


class Head(NamedTuple):
    """scores = unit((features − centre) · whitening) · directionsᵀ + offsets"""

    directions: np.ndarray  # (classes, d), of length one
    offsets: np.ndarray  # (classes,)


@dataclass(frozen=True, eq=False)
class Prototypes:
    """A classifier of feature vectors. It keeps each class's mean and size, and derives the rest."""

    classes: tuple[str, ...]
    nodes: tuple[str | None, ...]
    """Each class's place in the taxonomy, if it has one."""
    means: np.ndarray  # (classes, d)
    shots: np.ndarray  # (classes,)
    centre: np.ndarray  # (d,)
    whitening: np.ndarray  # (d, d)
    settings: Tuning
    taxonomy: Taxonomy | None

    @cached_property
    def head(self) -> Head:
        means = self.means - self.centre
        prior = Prior.of_rare_classes(self.taxonomy, self.nodes, means, self.shots >= COMMON)
        prototypes = prior.shrink(means, self.shots, self.settings.strength)
        return Head(unit(prototypes @ self.whitening), prior.offsets(self.shots, self.settings))

    def scores(self, features: np.ndarray) -> np.ndarray:
        """(n, d) -> (n, classes)."""
        return unit((features - self.centre) @ self.whitening) @ self.head.directions.T + self.head.offsets

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.scores(features) / self.settings.temperature

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(self.logits(features), axis=1)

    def familiarity(self, features: np.ndarray) -> np.ndarray:
        """(n,). Below `settings.unlike_below`, an image is unlike any class."""
        return familiarity(features, self.means)

    def groups(self) -> dict[str, list[int]]:
        return back_off_groups(self.taxonomy, self.nodes)

    def with_support(self, features: np.ndarray, names: Sequence[str]) -> Self:
        """A copy with the classes in `names`, one name for each row of `features`, added or replaced."""
        given, labels = np.unique(np.asarray(names, dtype=object), return_inverse=True)
        means, shots = class_means(_checked(features, labels), labels, len(given))
        classes, nodes = list(self.classes), list(self.nodes)
        rows: dict[int, str] = {}
        for name in given:
            node = None if self.taxonomy is None else self.taxonomy.find(name)
            if name in classes:
                row = classes.index(name)
            elif node is not None and node in nodes:
                row = nodes.index(node)
            else:
                row = len(classes)
                classes.append(name)
                nodes.append(node)
                if node is None and self.taxonomy is not None:
                    hint = suggestion(name, self.taxonomy.nodes)
                    log.warning("%r names no single node, so it is added without the taxonomy.%s", name, hint)
            if rows.setdefault(row, name) != name:
                raise LabelwarpError(
                    f"The support classes {rows[row]!r} and {name!r} are one class. Merge them."
                )
        if replaced := [repr(classes[row]) for row in rows if row < len(self.classes)]:
            log.warning("The support images replace what the model knew of %s.", listed(replaced))

        added = len(classes) - len(self.classes)
        all_means, all_shots = np.pad(self.means, ((0, added), (0, 0))), np.pad(self.shots, (0, added))
        all_means[list(rows)], all_shots[list(rows)] = means, shots
        return replace(self, classes=tuple(classes), nodes=tuple(nodes), means=all_means, shots=all_shots)


def back_off_groups(taxonomy: Taxonomy | None, nodes: Sequence[str | None]) -> dict[str, list[int]]:
    """The nodes to back off to, narrowest first, with the indices of their classes.

    A node over one class or all says nothing; of nodes over the same classes, the lowest stays.
    """
    if taxonomy is None:
        return {}
    below = classes_below(taxonomy, nodes)
    lowest: dict[tuple[int, ...], str] = {}
    for name in sorted(below, key=lambda name: (len(below[name]), -len(taxonomy.ancestors(name)), name)):
        if 1 < len(below[name]) < len(nodes):
            lowest.setdefault(tuple(below[name]), name)
    return {name: list(members) for members, name in lowest.items()}


def fit_prototypes(
    features: np.ndarray, labels: np.ndarray, classes: Sequence[str], taxonomy: Taxonomy | None, *, seed: int
) -> Prototypes:
    """Fit and tune on the features (n, d) of all labelled training images; `labels` (n,) index `classes`."""
    labels = np.asarray(labels)
    features = _checked(features, labels)
    if labels.min() < 0 or labels.max() >= len(classes):
        raise LabelwarpError(f"Labels run from {labels.min()} to {labels.max()}, for {len(classes)} classes.")
    means, shots = class_means(features, labels, len(classes))
    if empty := [repr(name) for name, count in zip(classes, shots, strict=True) if count == 0]:
        raise LabelwarpError(f"No training image shows {listed(empty)}. Add one, or remove the class.")
    nodes = (None,) * len(classes) if taxonomy is None else tuple(taxonomy.match(classes))

    if np.count_nonzero(shots >= COMMON) >= 2:
        settings = tune(features, labels, nodes, taxonomy, seed)
        spread = Spread.within_classes(features, labels, means)
        centre, whitening = means.mean(axis=0), spread.axes * spread.scales(settings.shrinkage)
    else:
        log.warning(
            "Tuning needs two classes of %d images or more, so the probabilities are not calibrated.", COMMON
        )
        settings = Tuning(temperature=_untuned_temperature(means))
        centre, whitening = np.zeros_like(means[0]), np.eye(means.shape[1], dtype=np.float32)
    return Prototypes(tuple(classes), nodes, means, shots, centre, whitening, settings, taxonomy)


def _untuned_temperature(means: np.ndarray) -> float:
    """A temperature in proportion to how far apart the classes lie."""
    count = len(means)
    cosine = (np.square(unit(means).sum(axis=0)).sum() - count) / (count * (count - 1)) if count > 1 else 0.0
    return max(1 - float(cosine), 0.01) / _UNTUNED_LOGIT_GAP


def _checked(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    features = np.asarray(features, dtype=np.float32)
    if features.ndim != 2 or len(features) == 0 or labels.shape != (len(features),):
        raise LabelwarpError(
            f"Expected features (n, d) and n ≥ 1 labels, not {features.shape} and {labels.shape}."
        )
    if not np.isfinite(features).all():
        raise LabelwarpError("Some features are NaN or infinite, so the encoder is broken. Train it again.")
    return features
