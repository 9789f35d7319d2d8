"""95% intervals. They cover the choice of episodes or images, not the training seed."""

import numpy as np

_NORMAL_QUANTILE = 1.96


def half_width(samples: np.ndarray) -> float:
    return round(float(_NORMAL_QUANTILE * samples.std(ddof=1) / np.sqrt(len(samples))), 2)


def paired_difference(samples: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """Both were measured on the same episodes, so the episodes' own difficulty cancels."""
    gains = samples - reference
    return {"mean": round(float(gains.mean()), 2), "interval": half_width(gains)}
