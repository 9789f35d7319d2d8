"""The check of a fast precision against float32, on the user's own images."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import log_softmax

from labelwarp.encoders.compute import Compute
from labelwarp.encoders.dataset import Embedded, Rounding
from labelwarp.encoders.features import ImageFeatures
from labelwarp.fitting.choice import Fitted
from labelwarp.fitting.evidence import IGNORED, Evidence

log = logging.getLogger(__name__)

_SAMPLE = 32
_RIVALS = 5
_MOST_POINTS = 1.0
_MOST_NOISE = 10.0  # per cent. A model that was fitted on noise is too unsure to show a loss


def checked_fit(
    embed: Callable[[Compute], Embedded], fit: Callable[[Evidence], Fitted], compute: Compute
) -> tuple[Embedded, Fitted]:
    """Embed and fit; and once more in float32 if the faster precision loses more than a point."""
    embedded = embed(compute)
    fitted = fit(embedded.evidence)
    fast = {embedded.precision, embedded.file_precision} - {"float32"}
    checks = tuple(_rounding(embedded, fitted, replace(compute, precision=each)) for each in sorted(fast))
    refused = {check.precision for check in checks if not check.accepted}
    if embedded.precision in refused:
        log.warning("%s is too coarse for these images, so float32 takes its place.", embedded.precision)
        embedded = embed(replace(compute, precision="float32"))
        fitted = fit(embedded.evidence)
    file_precision = "float32" if refused else embedded.file_precision
    return replace(embedded, file_precision=file_precision, checks=checks), fitted


def expected_loss(log_probabilities: np.ndarray, changes: np.ndarray) -> float:
    """The points that calibrated answers (m, k) lose if their logits move as other images' (s, k) did.

    Both have the likeliest class first. A changed answer costs the probability that it gives up.
    """
    chosen = (log_probabilities[:, None] + changes).argmax(axis=2)
    probabilities = np.exp(log_probabilities)
    return 100 * float(np.mean(probabilities[:, :1] - np.take_along_axis(probabilities, chosen, axis=1)))


def _rounding(embedded: Embedded, fitted: Fitted, compute: Compute) -> Rounding:
    """Counting the changed answers of a sample could not show one point, and its images were fitted on."""
    rows = _sample(embedded)
    images = [embedded.dataset.images[row] for row in rows]
    fast, exact = (
        ImageFeatures(images, embedded.encoders, embedded.preprocessing, each).complete(title).features
        * embedded.scales
        for each, title in ((compute, "Embedding"), (replace(compute, precision="float32"), "Checking"))
    )
    spread = np.square(exact - exact.mean(axis=0)).sum()
    noise = 100 * float(np.square(fast - exact).sum() / spread) if spread else 0.0
    before, after = (fitted.head.logits(embedded.evidence.shipped(each)) for each in (exact, fast))
    rivals = np.argsort(-before, axis=1)[:, :_RIVALS]
    held_out = log_softmax(before, axis=1) if fitted.trial is None else fitted.trial.log_probabilities
    points = expected_loss(
        -np.sort(-held_out, axis=1)[:, :_RIVALS], np.take_along_axis(after - before, rivals, axis=1)
    )
    accepted = points <= _MOST_POINTS and noise <= _MOST_NOISE
    return Rounding(compute.precision, len(rows), round(points, 2), round(noise, 2), accepted)


def _sample(embedded: Embedded) -> list[int]:
    """The images with the least digests: a random sample that a few changed images seldom alter."""
    rows = {embedded.digests[row]: int(row) for row in np.flatnonzero(embedded.evidence.labels != IGNORED)}
    return [rows[digest] for digest in sorted(rows)[:_SAMPLE]]
