"""95% intervals. They cover the choice of episodes or images, not the training seed."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy import stats

from labelwarp.research.results import Differences, PairedDifference

_NORMAL_QUANTILE = 1.96


def half_width(samples: np.ndarray) -> float:
    return round(float(_NORMAL_QUANTILE * stats.sem(samples)), 2)


def paired_difference(samples: np.ndarray, reference: np.ndarray) -> PairedDifference:
    """Return the mean difference of two scores of the same episodes, whose own difficulty cancels."""
    gains = samples - reference
    return {"mean": round(float(gains.mean()), 2), "interval": half_width(gains)}


def paired_differences(
    samples: Mapping[str, Mapping[str, np.ndarray]], pairs: Iterable[tuple[str, str]]
) -> Differences:
    """For each pair of arms that `samples` has, the difference in every score that both have."""
    return {
        f"{arm} - {reference}": {
            key: paired_difference(values, samples[reference][key])
            for key, values in samples[arm].items()
            if key in samples[reference]
        }
        for arm, reference in pairs
        if arm in samples and reference in samples
    }
