"""The eight flips and turns of a square image."""

import numpy as np

MIRROR, UPSIDE_DOWN, TRANSPOSE = 1, 2, 4
"""A turn is a sum of these."""


def turned(image: np.ndarray, turn: int) -> np.ndarray:
    """Flip or turn an image (side, side, 3). The turn 0 leaves it as it is."""
    image = image[:, ::-1] if turn & MIRROR else image
    image = image[::-1] if turn & UPSIDE_DOWN else image
    return np.ascontiguousarray(image.swapaxes(0, 1) if turn & TRANSPOSE else image)
