"""Which images train, which choose settings, and which are only reported."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from labelwarp.config.schema import SplitSettings
from labelwarp.data.image_set import TEST, TRAIN, VALIDATION, ImageSet
from labelwarp.errors import LabelwarpError, listed, require_known_version
from labelwarp.files import atomic_path

FORMAT_VERSION = 1
# With fewer common classes, validation takes images of each class instead of whole classes.
_CLASSES_TO_SPARE_SOME = 15
# Two images each to train, to validate and to hold out.
_SMALLEST_COMMON_CLASS = 6

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    """Rows of an `ImageSet`."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    gallery: np.ndarray  # the labelled images from which the all-way classifier's prototypes come
    held_out: np.ndarray  # the images on which it is scored
    rare_classes: np.ndarray  # labels, not rows

    def save(self, path: Path) -> None:
        with atomic_path(path) as partial:
            save_file(asdict(self), partial, {"format_version": str(FORMAT_VERSION)})

    @classmethod
    def load(cls, path: Path) -> "Split":
        with safe_open(path, "numpy") as stored:
            require_known_version(int(stored.metadata()["format_version"]), FORMAT_VERSION, str(path))
            return cls(**{name: stored.get_tensor(name) for name in stored.keys()})  # noqa: SIM118


def rows_by_class(labels: np.ndarray, rows: np.ndarray) -> dict[int, np.ndarray]:
    """Group `rows` by label, keeping their order within each class."""
    ordered = rows[np.argsort(labels[rows], kind="stable")]
    classes, starts = np.unique(labels[ordered], return_index=True)
    return dict(zip(classes.tolist(), np.split(ordered, starts[1:]), strict=False))


def split_for_few_shot(images: ImageSet, settings: SplitSettings) -> Split:
    rng = np.random.default_rng(settings.seed)
    classes = rows_by_class(images.labels, rng.permutation(np.flatnonzero(images.labels >= 0)))
    parts = [set(images.parts[rows].tolist()) for rows in classes.values()]
    if all(len(found) == 1 for found in parts) and set().union(*parts) == {TRAIN, VALIDATION, TEST}:
        return _split_given_classes(images, classes, settings)
    return _split_long_tail(images, classes, settings, rng)


def _split_given_classes(images: ImageSet, classes: dict[int, np.ndarray], settings: SplitSettings) -> Split:
    """Every class already belongs to one part, as in the few-shot benchmarks."""
    episodes: dict[int, list[np.ndarray]] = {TRAIN: [], VALIDATION: [], TEST: []}
    gallery, held_out, rare = [], [], []
    for label, all_rows in classes.items():
        rows, part = all_rows[: settings.images_per_class], int(images.parts[all_rows[0]])
        held, kept = _hold_out(rows, settings.held_out)
        held_out.append(held)
        episodes[part].append(rows if part == TEST else kept)
        gallery.append(kept[: settings.prototype_images if part == TRAIN else settings.rare_images])
        if part != TRAIN:
            rare.append(label)
    groups = (
        episodes[TRAIN],
        episodes[VALIDATION],
        episodes[TEST],
        gallery,
        held_out,
        [np.array(rare, np.int64)],
    )
    return Split(*map(_joined, groups))


def _split_long_tail(
    images: ImageSet, classes: dict[int, np.ndarray], settings: SplitSettings, rng: np.random.Generator
) -> Split:
    """Common classes train and validate; classes too small for that only get a prototype."""
    kept = {
        label: rows[images.parts[rows] != TEST][: settings.images_per_class]
        for label, rows in classes.items()
    }
    if unknown := [images.classes[label] for label, rows in kept.items() if not len(rows)]:
        log.warning("Left out, because they have only test images: %s.", listed(unknown))
    kept = {label: rows for label, rows in kept.items() if len(rows)}
    common = _common_classes(images, kept, settings.common_from)

    if (images.parts == TEST).any():
        held = {label: classes[label][images.parts[classes[label]] == TEST] for label in kept}
    else:
        held = {}
        for label in common:
            held[label], kept[label] = _hold_out(kept[label], settings.held_out, fewest=2)

    if len(common) >= _CLASSES_TO_SPARE_SOME:
        spared = set(rng.permutation(common)[: max(5, len(common) // 5)].tolist())
        trained = set(common) - spared
        train, validation = [kept[label] for label in trained], [kept[label] for label in spared]
        testable = [rows for label, rows in held.items() if label not in trained]
    else:
        log.info("With %d common classes, validation and test episodes use trained classes too.", len(common))
        halves = [_hold_out(kept[label], len(kept[label]), fewest=2) for label in common]
        train, validation = [rest for _, rest in halves], [some for some, _ in halves]
        testable = list(held.values())

    gallery = [rows[: settings.prototype_images] for rows in kept.values()]
    rare = np.array(list(set(kept) - set(common)), np.int64)
    groups = (train, validation, _largest(testable), gallery, held.values(), [rare])
    return Split(*map(_joined, groups))


def _common_classes(images: ImageSet, classes: dict[int, np.ndarray], common_from: int) -> list[int]:
    sizes = sorted(map(len, classes.values()), reverse=True)
    if len(sizes) < 2 or sizes[1] < _SMALLEST_COMMON_CLASS:
        found = listed(f"{images.classes[label]} ({len(rows)})" for label, rows in classes.items())
        raise LabelwarpError(
            f"At least two classes need {_SMALLEST_COMMON_CLASS} or more training images each. "
            f"Found: {found or 'no labelled image'}. Add images or classes."
        )
    return [label for label, rows in classes.items() if len(rows) >= min(common_from, sizes[1])]


def _hold_out(rows: np.ndarray, most: int, fewest: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Up to a fifth of the rows, and the rest."""
    count = max(fewest, min(most, len(rows) // 5))
    return rows[:count], rows[count:]


def _largest(classes: list[np.ndarray], ways: int = 5, ample: int = 20) -> list[np.ndarray]:
    """Drop the classes that would force needlessly small episodes on the others."""
    sizes = sorted(map(len, classes), reverse=True)[:ways]
    return [rows for rows in classes if len(rows) >= max(2, min(ample, sizes[-1]))]


def _joined(groups: Iterable[np.ndarray]) -> np.ndarray:
    return np.sort(np.concatenate([np.empty(0, np.int64), *groups]))
