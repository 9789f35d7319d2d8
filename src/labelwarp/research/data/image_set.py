"""A decoded data set, and the stored form of a task's split of it."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from labelwarp.errors import LabelwarpError, require_known_version
from labelwarp.files import write_bytes
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import choose_classes

UNASSIGNED, TRAIN, VALIDATION, TEST = 0, 1, 2, 3
UNLABELLED = -1
FORMAT_VERSION = 1  # of a stored split


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Images ordered by class and content alone, so that every copy of a data set gives the same arrays."""

    images: NDArray[np.uint8]
    """(N, H, W, 3), memory-mapped and read-only."""
    labels: NDArray[np.int64]
    """(N,): an index into `classes`, or UNLABELLED."""
    classes: tuple[str, ...]
    """Sorted names."""
    parts: NDArray[np.int8]
    """(N,): UNASSIGNED, TRAIN, VALIDATION or TEST."""
    fingerprint: str
    """A hash of the four fields above."""
    complete: bool = True
    """False for a subset of a named data set."""
    skipped: int = 0
    """How many damaged files were left out."""

    def coarse_labels(self, taxonomy: Taxonomy) -> list[int]:
        """The labels that lie above another one, and so name a group of classes."""
        finest = set(choose_classes(self.classes, taxonomy, all_leaves=False).names)
        return [label for label, name in enumerate(self.classes) if name not in finest]


@dataclass(frozen=True)
class StoredRows(ABC):
    """A split that can be saved and loaded. Every field of a subclass is an array."""

    validation: np.ndarray
    test: np.ndarray

    @property
    @abstractmethod
    def training_rows(self) -> np.ndarray:
        """The rows of the training images whose labels may be read."""

    def names(self, images: ImageSet) -> list[str]:
        """The classes that the model tells apart."""
        return list(images.classes)

    @abstractmethod
    def disjoint_groups(self) -> list[np.ndarray]:
        """Group all rows, keeping those that are only reported apart from those that training reads."""

    def save(self, path: Path) -> None:
        write_bytes(path, save(asdict(self), {"format_version": str(FORMAT_VERSION)}))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safe_open(path, "numpy") as stored:
                require_known_version(int(stored.metadata()["format_version"]), FORMAT_VERSION, str(path))
                return cls(**{name: stored.get_tensor(name) for name in stored.keys()})  # noqa: SIM118
        except (SafetensorError, TypeError, KeyError):
            raise LabelwarpError(f"{path} is damaged, or another task's. Run `dvc repro`.") from None
