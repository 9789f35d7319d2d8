"""A decoded data set."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import choose_classes

UNASSIGNED, TRAIN, VALIDATION, TEST = 0, 1, 2, 3
UNLABELLED = -1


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
