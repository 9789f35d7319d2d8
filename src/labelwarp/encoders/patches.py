"""An encoder's patches as the cache keeps them, and a sketch of what lies where in a photo."""

from collections.abc import Sequence
from functools import cache

import numpy as np

PATCHES = ("patches", "last_patches")
"""Of an inner block, and of the last one."""
STEP = 1 / 7
"""Of a stored patch. Patches have a variance of one, so this costs little, and only ±18 is cut off."""
MOST_KEPT, SAMPLE = 10_000, 2000  # photos whose patches the cache keeps: labelled ones, and others
_SKETCH = 1024


def stored_forms(*depths: np.ndarray) -> dict[str, np.ndarray]:
    """Turn the `PATCHES` (n, p, d) into the cache's, which are int8, and into its `layouts` (n, 1024)."""
    levels = (np.rint(patches / STEP).clip(-127, 127).astype(np.int8) for patches in depths)
    return dict(zip(PATCHES, levels, strict=True)) | {"layouts": layouts(depths[0]).astype(np.float16)}


def layouts(patches: np.ndarray) -> np.ndarray:
    """Sketch each photo's patches (n, p, d), place by place, less the photo's mean patch.

    A count sketch keeps dot products. Those of two shots of one object are high, even under other light.
    """
    varying = (patches - patches.mean(axis=1, keepdims=True)).reshape(len(patches), -1)
    padded = np.pad(varying, ((0, 0), (0, -varying.shape[1] % _SKETCH)))
    return (padded * _signs(padded.shape[1])).reshape(len(patches), -1, _SKETCH).sum(axis=1)


def least_digests(digests: Sequence[bytes], rows: np.ndarray, count: int) -> np.ndarray:
    """Sample `count` of `rows` at random, in a way that a few changed photos seldom alter."""
    return np.array(sorted(rows.tolist(), key=digests.__getitem__)[:count], np.int64)


def kept_rows(digests: Sequence[bytes], labelled: np.ndarray) -> np.ndarray:
    """Choose the photos whose patches are cached: the `labelled` (n,) ones, and a sample of the rest."""
    sample = least_digests(digests, np.flatnonzero(labelled == 0), SAMPLE)
    return np.union1d(sample, least_digests(digests, np.flatnonzero(labelled), MOST_KEPT))


@cache
def _signs(count: int) -> np.ndarray:
    # NumPy keeps only this older generator's stream the same from release to release.
    return np.random.RandomState(0).choice(np.array([-1, 1], np.float32), count)
