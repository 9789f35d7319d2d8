"""Splitting by image, and hiding most of the training labels."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelwarp.errors import LabelwarpError, listed
from labelwarp.research.data.image_set import TEST, TRAIN, UNLABELLED, VALIDATION, ImageSet, StoredRows
from labelwarp.research.settings import LabelSettings, SplitSettings
from labelwarp.rows import joined, rows_by_class
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.groups import classes_below

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelSplit(StoredRows):
    """Rows of an `ImageSet`. Training may read the labels of `labelled` and `validation` only."""

    classes: np.ndarray  # the labels that the classifier tells apart, in the order of its outputs
    class_sizes: np.ndarray  # training images of each class, hidden labels included: the true Q
    labelled: np.ndarray
    unlabelled: np.ndarray
    coarse: np.ndarray
    coarse_labels: np.ndarray  # for each of `coarse`, a row of `coarse_groups`
    coarse_groups: np.ndarray  # (groups, classes): which classes each coarse label allows

    @property
    def training_rows(self) -> np.ndarray:
        return self.labelled

    def disjoint_groups(self) -> list[np.ndarray]:
        # Labelled or not, so that another draw of the labels finds the same cached features.
        training = np.unique(np.concatenate([self.labelled, self.unlabelled, self.coarse]))
        return [training, self.validation, self.test]

    @property
    def unlabelled_pool(self) -> np.ndarray:
        """The rows that unlabelled batches come from: the labelled ones, if there are no others."""
        return self.unlabelled if len(self.unlabelled) else self.labelled

    def names(self, images: ImageSet) -> list[str]:
        return [images.classes[label] for label in self.classes]

    def truth(self, images: ImageSet, rows: np.ndarray) -> np.ndarray:
        """The classifier's right output for each row."""
        return np.searchsorted(self.classes, images.labels[rows])


class _Parts(NamedTuple):
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_labels(
    images: ImageSet, taxonomy: Taxonomy, settings: SplitSettings, wanted: LabelSettings, seed: int
) -> LabelSplit:
    """Split the images by the split's seed, and choose which keep their label by the run's `seed`."""
    rng = np.random.default_rng(settings.seed)
    nodes = taxonomy.match(images.classes)
    rows = rows_by_class(images.labels, rng.permutation(np.flatnonzero(images.labels != UNLABELLED)))
    given_coarse = {nodes[label]: rows.pop(label) for label in images.coarse_labels(taxonomy)}
    parts = _divide(images, rows, settings.images_per_class)
    if wanted.imbalance is not None:
        parts = _with_imbalance(parts, wanted.imbalance, rng)
    _require_images(images, parts, wanted)

    rng = np.random.default_rng([settings.seed, seed])
    below = classes_below(taxonomy, [nodes[label] for label in parts])
    trains = ~np.isin(images.parts, (VALIDATION, TEST))
    coarse = defaultdict(list, {node: [found[trains[found]]] for node, found in given_coarse.items()})
    labelled = []
    hidden = [
        np.flatnonzero((images.labels == UNLABELLED) & trains),
        *(found for (found,) in coarse.values()),
    ]
    for label, part in parts.items():
        count = wanted.per_class or max(1, round((wanted.fraction or 1) * len(part.train)))
        shown, rest = np.split(rng.permutation(part.train), [count])
        labelled.append(shown)
        hidden.append(rest)
        if (node := _coarse_label(taxonomy, nodes[label], below, len(parts))) and wanted.coarse_fraction:
            coarse[node].append(rest[: round(wanted.coarse_fraction * len(part.train))])
    coarse_rows = [joined(groups) for groups in coarse.values()]
    if wanted.coarse_fraction and not sum(map(len, coarse_rows)):
        raise LabelwarpError(
            "labels.coarse_fraction needs hidden labels, and a taxonomy that groups some classes. "
            "Lower labels.fraction, or set taxonomy.path."
        )

    unlabelled = np.sort(rng.permutation(joined(hidden))[: wanted.unlabelled_images])
    allowed = [np.isin(np.arange(len(parts)), below[node]) for node in coarse]
    most_validation = wanted.validation_images and max(1, wanted.validation_images // len(parts))
    split = LabelSplit(
        classes=np.array(list(parts), np.int64),
        class_sizes=np.array([len(part.train) for part in parts.values()], np.int64),
        labelled=joined(labelled),
        unlabelled=unlabelled,
        coarse=np.concatenate([np.empty(0, np.int64), *coarse_rows]),
        coarse_labels=np.repeat(np.arange(len(coarse)), np.array(list(map(len, coarse_rows)), np.int64)),
        coarse_groups=np.array(allowed, bool).reshape(len(coarse), len(parts)),
        validation=joined(_capped([part.validation for part in parts.values()], most_validation)),
        test=joined(part.test for part in parts.values()),
    )
    log.info(
        "Of %d labelled images, %d train with their label, %d validate and %d are only scored.",
        np.isin(images.labels, split.classes).sum(),
        *map(len, (split.labelled, split.validation, split.test)),
    )
    return split


def _divide(images: ImageSet, classes: dict[int, np.ndarray], most: int | None) -> dict[int, _Parts]:
    """Keep the data's own test and validation images, or take them in the proportions 4 : 1 : 1."""
    # The parts of a few-shot benchmark are sets of classes, which say nothing here.
    by_image = any(len(set(images.parts[rows].tolist())) > 1 for rows in classes.values())
    given = set(images.parts[joined(classes.values())].tolist()) if by_image else set()
    parts = {}
    for label, rows in classes.items():
        part = images.parts[rows] if by_image else np.full(len(rows), TRAIN)
        for held_out, share in ((TEST, 6), (VALIDATION, 5)):
            if held_out not in given:
                free = np.flatnonzero((part != TEST) & (part != VALIDATION))
                part[free[: len(free) // share]] = held_out
        train = rows[(part != TEST) & (part != VALIDATION)]
        parts[label] = _Parts(train[:most], rows[part == VALIDATION], rows[part == TEST])
    return parts


def _with_imbalance(parts: dict[int, _Parts], ratio: float, rng: np.random.Generator) -> dict[int, _Parts]:
    """Class sizes that fall geometrically by `ratio`. At 1 they are equal (Chen and Yin, appendix C.2)."""
    shares = dict(zip(parts, rng.permutation(np.geomspace(1, 1 / ratio, len(parts))), strict=True))
    smallest = [min(map(len, groups)) for groups in zip(*parts.values(), strict=True)]
    cut = {
        label: _Parts(
            *(rows[: max(1, round(shares[label] * size))] for rows, size in zip(part, smallest, strict=True))
        )
        for label, part in parts.items()
    }
    # A balanced benchmark keeps its whole test set, so that figures can be compared with published ones.
    return (
        cut if ratio > 1 else {label: part._replace(train=cut[label].train) for label, part in parts.items()}
    )


def _require_images(images: ImageSet, parts: dict[int, _Parts], wanted: LabelSettings) -> None:
    needed = wanted.per_class or 1
    short = [
        f"{images.classes[label]} ({len(part.train)})"
        for label, part in parts.items()
        if len(part.train) < needed
    ]
    if short:
        raise LabelwarpError(
            f"Each class needs {needed} training image(s), and these have fewer: {listed(short)}. "
            "Add images, or lower labels.per_class."
        )
    if len(parts) < 2:
        raise LabelwarpError(f"A classifier needs two classes or more, and the data has {len(parts)}.")
    for name in ("validation", "test"):
        if sum(len(getattr(part, name)) for part in parts.values()) < 2:
            raise LabelwarpError(
                f"There are too few labelled images to set two aside for {name}. "
                "Give at least two classes six or more, or use the task fewshot."
            )
    if untested := [images.classes[label] for label, part in parts.items() if not len(part.test)]:
        log.warning(
            "These classes are trained, but have no test image to be scored on: %s.", listed(untested)
        )


def _capped(classes: list[np.ndarray], mean_size: int | None) -> list[np.ndarray]:
    """Cut the classes to a mean size, and keep their proportions."""
    share = 1.0 if mean_size is None else mean_size * len(classes) / sum(map(len, classes))
    return [rows[: max(1, round(share * len(rows)))] for rows in classes]


def _coarse_label(taxonomy: Taxonomy, node: str, below: dict[str, list[int]], count: int) -> str | None:
    """The narrowest ancestor that covers another class too, and not all `count`."""
    useful = [name for name in taxonomy.ancestors(node) if 1 < len(below[name]) < count]
    return min(useful, key=lambda name: (len(below[name]), name), default=None)
