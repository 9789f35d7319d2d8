"""Choosing the training images whose features stand for the data in equation 8."""

from typing import NamedTuple

import numpy as np

from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.settings import WarpSettings
from labelwarp.rows import rows_by_class

MOST_ANCHORS = 2000
# Enough to place a class's centre, however large the class.
_MOST_CANDIDATES = 1000


class Anchors(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray


def choose_anchors(images: ImageSet, train: np.ndarray, settings: WarpSettings, seed: int) -> np.ndarray:
    """Rows of the anchors: for each class those nearest its centre in image space, as in the paper.

    Within-class anchors have to show how a class varies, so they are drawn at random.
    """
    rng = np.random.default_rng(seed)
    count = settings.anchors_per_class
    classes = list(rows_by_class(images.labels, rng.permutation(train)).values())
    kept = np.sort(rng.permutation(len(classes))[: max(1, MOST_ANCHORS // count)])
    if settings.anchors == "within_class":
        return np.concatenate([classes[index][:count] for index in kept])
    candidates = [classes[index][:_MOST_CANDIDATES] for index in kept]
    return np.concatenate([rows[nearest_to_centre(images.images[rows], count)] for rows in candidates])


def nearest_to_centre(images: np.ndarray, count: int) -> np.ndarray:
    pixels = images.reshape(len(images), -1).astype(np.float32)
    pixels -= pixels.mean(axis=0)
    return np.argsort(np.einsum("np,np->n", pixels, pixels), kind="stable")[:count]
