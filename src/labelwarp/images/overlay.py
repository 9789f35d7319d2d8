"""A map of evidence, drawn over its photo."""

import numpy as np
from PIL import Image

_OPACITY = 0.6
_WEAK, _STRONG = np.array([255, 220, 0]), np.array([255, 20, 20])


def with_evidence(picture: Image.Image, evidence: np.ndarray) -> Image.Image:
    """Tint the picture from nothing at 0, through yellow, to red at 1 or at the map's higher peak."""
    grid = Image.fromarray((evidence / max(float(evidence.max()), 1)).astype(np.float32))
    heat = np.asarray(grid.resize(picture.size, Image.Resampling.BICUBIC)).clip(0, 1)[..., None]
    tint, opacity = _WEAK + heat * (_STRONG - _WEAK), _OPACITY * heat
    return Image.fromarray(
        ((1 - opacity) * np.asarray(picture.convert("RGB")) + opacity * tint).astype(np.uint8)
    )
