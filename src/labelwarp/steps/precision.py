"""The check of a fast precision against float32, on the user's own images."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from labelwarp.encoders.compute import Compute
from labelwarp.encoders.features import ImageFeatures
from labelwarp.heads.data import IGNORED
from labelwarp.steps.embedding import Embedded, PrecisionCheck
from labelwarp.validation.selection import Fitted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PrecisionSettings:
    """How a fast precision is checked, and when it gives way to float32."""

    sample: int = 32  # images
    least_cached: int = 24  # if so many of them have float32 features already, the others are left out
    rivals: int = 5  # classes whose logits are followed
    most_points: float = 1.0  # of accuracy
    most_noise: float = 10.0  # per cent. A model that was fitted on noise is too unsure to show a loss


def check_precision(
    embedded: Embedded, fitted: Fitted, device: str, settings: PrecisionSettings = PrecisionSettings()
) -> tuple[PrecisionCheck, ...]:
    """Compare the precision of the features, and that of the file, with float32."""
    fast = sorted({embedded.precision, embedded.file_precision} - {"float32"})
    return tuple(_check(embedded, fitted, Compute(device, each), settings) for each in fast)


def too_coarse(embedded: Embedded, checks: tuple[PrecisionCheck, ...]) -> bool:
    """Whether the features themselves were refused, and must be made again in float32. It says so."""
    refused = any(check.precision == embedded.precision and not check.accepted for check in checks)
    if refused:
        log.warning("%s is too coarse for these images, so float32 takes its place.", embedded.precision)
    return refused


def with_checks(embedded: Embedded, checks: tuple[PrecisionCheck, ...]) -> Embedded:
    """Record the checks. If any failed, the file is written in float32."""
    passed = all(check.accepted for check in checks)
    return replace(embedded, checks=checks, file_precision=embedded.file_precision if passed else "float32")


def expected_loss(log_probabilities: np.ndarray, changes: np.ndarray) -> float:
    """The points that calibrated answers (m, k) lose if their logits move as other images' (s, k) did.

    Both have the likeliest class first. A changed answer costs the probability that it gives up.
    """
    chosen = (log_probabilities[:, None] + changes).argmax(axis=2)
    probabilities = np.exp(log_probabilities)
    return 100 * float(np.mean(probabilities[:, :1] - np.take_along_axis(probabilities, chosen, axis=1)))


def _check(
    embedded: Embedded, fitted: Fitted, compute: Compute, settings: PrecisionSettings
) -> PrecisionCheck:
    """Measure on a sample how the logits move, and apply such moves to the out-of-fold predictions."""

    def features(rows: list[int], precision: str) -> ImageFeatures:
        images, chosen = [embedded.dataset.images[row] for row in rows], replace(compute, precision=precision)
        return ImageFeatures(images, embedded.encoders, embedded.preprocessing, chosen)

    rows = _sample(embedded, settings.sample)
    missing = features(rows, "float32").missing()
    if len(rows) - len(missing) >= settings.least_cached:  # a few new photos are not worth loading torch for
        rows = np.delete(rows, missing).tolist()
    fast = features(rows, compute.precision).complete().features * embedded.scales
    exact = features(rows, "float32").complete("Checking").features * embedded.scales
    spread = np.square(exact - exact.mean(axis=0)).sum()
    noise = 100 * float(np.square(fast - exact).sum() / spread) if spread else 0.0
    before, after = fitted.head.logits(exact), fitted.head.logits(fast)
    rivals = np.argsort(-before, axis=1)[:, : settings.rivals]
    held_out = fitted.out_of_fold.log_probabilities if fitted.out_of_fold else log_softmax(before, axis=1)
    points = expected_loss(
        -np.sort(-held_out, axis=1)[:, : settings.rivals], np.take_along_axis(after - before, rivals, axis=1)
    )
    accepted = points <= settings.most_points and noise <= settings.most_noise
    return PrecisionCheck(compute.precision, len(rows), round(points, 2), round(noise, 2), accepted)


def _sample(embedded: Embedded, count: int) -> list[int]:
    """The images with the least digests: a random sample that a few changed images seldom alter."""
    rows = {embedded.digests[row]: int(row) for row in np.flatnonzero(embedded.data.labels != IGNORED)}
    return [rows[digest] for digest in sorted(rows)[:count]]
