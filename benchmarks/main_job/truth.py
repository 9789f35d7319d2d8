"""Whether the stated range and the stated error rate hold on the test photos."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.main_job.measured import Measured
from benchmarks.main_job.photos import LONG_TAIL, Photos, cifar, grocery, score_of

_DRAWS = range(20)
_MAX_ERROR = 5


def promises(data: Path) -> Measured:
    table = Measured(
        f"Over 20 draws, with --max-error {_MAX_ERROR}. The long tail deals "
        f"{', '.join(map(str, LONG_TAIL))} labels "
        "to each ten classes. The false answers are a share of the answered test photos.",
        ["", "Test accuracy", "The range held it", "Median width", "False", "Answered"],
    )
    for photos, pooled in ((grocery(data), False), (cifar(data), False), (grocery(data), True)):
        for title, shots in (("4 labels", 4), ("long tail", LONG_TAIL)):
            low, high, accuracy, wrong, answered = np.array(
                [_draw(photos, shots, seed, pooled) for seed in _DRAWS]
            ).T
            held, width = np.sum((low <= accuracy) & (accuracy <= high)), np.median(high - low)
            name = f"{photos.title}, {title}" + (", pool" if pooled else "")
            table.add(name, accuracy, f"{held} of {len(_DRAWS)}", f"{width:.1f}", wrong, answered)
            table.draws[name] += [low.tolist(), high.tolist()]
    return table


def _draw(photos: Photos, shots: int | Sequence[int], seed: int, pooled: bool) -> list[float]:
    labelled, pool = photos.draw(shots, seed)
    findings = photos.fit(labelled, pool if pooled else None, max_error=_MAX_ERROR)
    test, (low, high) = findings.assessment.test, findings.assessment.estimate or (100, 0)  # no range: a miss
    assert test is not None
    return [low, high, score_of(findings), test.answers.wrong_of_answered or 0, test.answers.answered]
