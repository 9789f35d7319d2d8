"""The few-shot split: which images train, which choose settings, and which are only reported."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from labelwarp.errors import LabelwarpError, listed
from labelwarp.research.data.image_set import TEST, TRAIN, VALIDATION, ImageSet, StoredRows
from labelwarp.research.settings import SplitSettings
from labelwarp.rows import COMMON, joined, rows_by_class

# With fewer common classes, validation takes images of each class instead of whole classes.
_CLASSES_TO_SPARE_SOME = 15
# Two images each to train, to validate and to hold out.
_SMALLEST_COMMON_CLASS = 6

log = logging.getLogger(__name__)

RowsByClass = dict[int, np.ndarray]
"""The rows of each label."""


@dataclass(frozen=True)
class FewShotSplit(StoredRows):
    """Rows of an `ImageSet`."""

    train: np.ndarray
    gallery: np.ndarray  # the labelled images from which the all-way classifier's prototypes come
    held_out: np.ndarray  # the images on which it is scored
    rare_classes: np.ndarray  # labels, not rows

    @property
    def training_rows(self) -> np.ndarray:
        return self.train

    def disjoint_groups(self) -> list[np.ndarray]:
        development = np.unique(np.concatenate([self.train, self.validation, self.gallery]))
        return [development, np.setdiff1d(np.union1d(self.test, self.held_out), development)]


def split_for_few_shot(images: ImageSet, settings: SplitSettings, coarse: Sequence[int] = ()) -> FewShotSplit:
    """Split the images. `coarse` labels are left out: a group must not compete with its classes."""
    rng = np.random.default_rng(settings.seed)
    classes = rows_by_class(images.labels, rng.permutation(np.flatnonzero(images.labels >= 0)))
    classes = {label: rows for label, rows in classes.items() if label not in coarse}
    if coarse:
        log.warning(
            "Left out, because episodes cannot use coarse labels: %s. The task semisupervised can.",
            listed(images.classes[label] for label in coarse),
        )
    parts = [set(images.parts[rows].tolist()) for rows in classes.values()]
    if all(len(found) == 1 for found in parts) and set().union(*parts) == {TRAIN, VALIDATION, TEST}:
        return _split_given_classes(images, classes, settings)
    return _split_long_tail(images, classes, settings, rng)


def common_threshold(sizes: Mapping[str, int]) -> int:
    """The fewest training images of a common class, given the number that each class has."""
    usable = sorted((size for size in sizes.values() if size >= _SMALLEST_COMMON_CLASS), reverse=True)
    if len(usable) < 2:
        found = listed(f"{name} ({size})" for name, size in sizes.items())
        raise LabelwarpError(
            f"At least two classes need {_SMALLEST_COMMON_CLASS} or more training images each. "
            f"Found: {found or 'no labelled image'}. Add images, or use an existing model with "
            "`labelwarp predict --support`."
        )
    return COMMON if usable[1] >= COMMON else usable[:_CLASSES_TO_SPARE_SOME][-1]


def _split_given_classes(images: ImageSet, classes: RowsByClass, settings: SplitSettings) -> FewShotSplit:
    """Split data whose classes each belong to one part already, as in the few-shot benchmarks."""
    episodes: dict[int, list[np.ndarray]] = {TRAIN: [], VALIDATION: [], TEST: []}
    gallery, held_out = {}, []
    for label, all_rows in classes.items():
        rows, part = all_rows[: settings.images_per_class], int(images.parts[all_rows[0]])
        held, kept = _hold_out(rows, settings.held_out)
        held_out.append(held)
        episodes[part].append(rows if part == TEST else kept)
        gallery[label] = kept[: settings.prototype_images][: None if part == TRAIN else settings.rare_images]
    rare = np.array([label for label, rows in gallery.items() if len(rows) < COMMON], np.int64)
    return FewShotSplit(
        train=joined(_largest(episodes[TRAIN])),
        validation=joined(_largest(episodes[VALIDATION])),
        test=joined(_largest(episodes[TEST])),
        gallery=joined(gallery.values()),
        held_out=joined(held_out),
        rare_classes=np.sort(rare),
    )


def _split_long_tail(
    images: ImageSet, classes: RowsByClass, settings: SplitSettings, rng: np.random.Generator
) -> FewShotSplit:
    """Split a user's images: common classes train and validate, and small ones only get a prototype."""
    kept = {
        label: rows[images.parts[rows] != TEST][: settings.images_per_class]
        for label, rows in classes.items()
    }
    if unknown := [images.classes[label] for label, rows in kept.items() if not len(rows)]:
        log.warning("Left out, because they have only test images: %s.", listed(unknown))
    kept = {label: rows for label, rows in kept.items() if len(rows)}
    threshold = common_threshold({images.classes[label]: len(rows) for label, rows in kept.items()})
    common = [label for label, rows in kept.items() if len(rows) >= threshold]

    validation_given = (
        len(_largest([kept[label][images.parts[kept[label]] == VALIDATION] for label in common])) > 1
    )
    by_class = len(common) >= _CLASSES_TO_SPARE_SOME and not validation_given
    spared = rng.permutation(common)[: max(5, len(common) // 5)].tolist() if by_class else []
    trained = sorted(set(common) - set(spared))
    tested = sorted(set(kept) - set(trained)) if by_class else list(kept)

    held = {label: classes[label][images.parts[classes[label]] == TEST] for label in kept}
    if len(_largest([held[label] for label in tested])) < 2:  # no test folder, or one too small for episodes
        for label in common:
            more, kept[label] = _hold_out(kept[label], settings.held_out, fewest=2)
            held[label] = np.concatenate([held[label], more])

    if by_class:
        validation = [kept[label] for label in spared]
    elif validation_given:
        validation = [kept[label][images.parts[kept[label]] == VALIDATION] for label in common]
    else:
        validation = [_hold_out(kept[label], len(kept[label]), fewest=2)[0] for label in common]
    validates = np.isin(np.arange(len(images.labels)), joined(validation))
    train = [kept[label][~validates[kept[label]]] for label in trained]

    return FewShotSplit(
        train=joined(_largest(train, ample=_SMALLEST_COMMON_CLASS)),
        validation=joined(_largest(validation)),
        test=joined(_largest([held[label] for label in tested])),
        gallery=joined(rows[: settings.prototype_images] for rows in kept.values()),
        held_out=joined(held.values()),
        rare_classes=np.array(sorted(set(kept) - set(common)), np.int64),
    )


def _hold_out(rows: np.ndarray, most: int, fewest: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Divide the rows into up to a fifth, and the rest."""
    count = max(fewest, min(most, len(rows) // 5))
    return rows[:count], rows[count:]


def _largest(classes: list[np.ndarray], ways: int = 5, ample: int = 20) -> list[np.ndarray]:
    """Drop the classes that would force needlessly small episodes on the others."""
    sizes = sorted(map(len, classes), reverse=True)[:ways]
    return [rows for rows in classes if len(rows) >= max(2, min(ample, sizes[-1]))]
