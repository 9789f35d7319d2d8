"""The step that looks closer: where the encoders do not know the classes, it adds each photo's details."""

import hashlib
from dataclasses import asdict, dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from labelwarp.encoders.catalogue import patch_encoder
from labelwarp.encoders.passes import Passes
from labelwarp.encoders.patches import SAMPLE, STEP, least_digests
from labelwarp.heads.data import IGNORED, UNLABELLED
from labelwarp.heads.prototype.prior import MeanPriorSettings, Texts, trusted_text
from labelwarp.heads.salience import PatchMoments, Salience, SalienceSettings
from labelwarp.rows import SHORTEST, spread
from labelwarp.steps.embedding import Details, Embedded
from labelwarp.validation.blending import blend_weights, joined

_VARIANCE_SAMPLE = 4000
_LEAST_SCALE = 1e-6  # the export divides by it


@dataclass(frozen=True)
class DetailSettings:
    """When details are used, and of which photos."""

    least_weight: float = 0.08  # below which they are not worth their nodes
    pool_a_class: int = 20  # unlabelled photos that are used, if that is more than the cache's sample


@threadpool_limits.wrap(1, "blas")
def with_details(
    embedded: Embedded,
    seed: int,
    weights: tuple[float, ...] | None = None,
    settings: DetailSettings = DetailSettings(),
) -> Embedded:
    """Append the details to the features, with the `weights` that held-out labels give them by default.

    Where the names alone tell the classes apart, the encoders know the field, and no details are used.
    """
    data = embedded.data
    texts = (
        trusted_text(data, MeanPriorSettings())
        if data.tags is None
        else Texts(data.features[:0], 0, data.variety)
    )
    is_wanted = texts.telling < 1 and data.labelled.any() if weights is None else any(weights)
    if patch_encoder(embedded.encoders) is None or not is_wanted:
        return embedded
    pool = np.flatnonzero(data.labels == UNLABELLED)
    sample = least_digests(embedded.digests, pool, max(SAMPLE, settings.pool_a_class * len(data.classes)))
    unused = np.isin(np.arange(len(data.labels)), np.setdiff1d(pool, sample))
    data = data.ignoring(unused)
    training = np.flatnonzero(data.labels != IGNORED)
    rows = np.union1d(training, np.flatnonzero(embedded.tested))
    salience, found = _details(embedded.passes, training, rows, SalienceSettings())

    usual = spread(training, _VARIANCE_SAMPLE)
    details = np.zeros((len(unused), found.shape[1]), np.float32)
    details[rows] = found
    shift, variance = details[usual].mean(axis=0), data.features[usual].var(axis=0).sum()
    blocks = np.hsplit(details - shift, [len(salience.centre)])
    scales = np.sqrt([variance / max(block[usual].var(axis=0).sum(), SHORTEST) for block in blocks])
    if weights is None:
        even = [block * np.float32(scale) for block, scale in zip(blocks, scales, strict=True)]
        known_field = max(texts.trust, data.variety)
        weights = tuple(blend_weights(data, even, known_field, seed).tolist())
    if sum(weights) < settings.least_weight:
        return embedded
    scales = (scales * np.sqrt(weights)).clip(_LEAST_SCALE)
    scales = np.repeat(scales, [block.shape[1] for block in blocks]).astype(np.float32)
    return replace(
        embedded,
        data=joined(data, np.hstack(blocks) * scales),
        scales=np.r_[embedded.scales, scales],
        details=Details(replace(salience, shift=shift), weights),
        unused=embedded.unused + int(unused.sum()),
    )


def fit_salience(
    passes: Passes, training: np.ndarray, settings: SalienceSettings
) -> tuple[Salience, PatchMoments, set[bytes]]:
    """Learn what is usual from a sample of the `training` rows. Also return its moments and its digests."""
    distinct = np.array(list({passes.digests[row]: row for row in training}.values()))
    sample = least_digests(passes.digests, distinct, settings.sample)
    patches = passes.stacked("patches", sample) * np.float32(STEP)
    moments = PatchMoments.of(patches)
    return Salience.fit(moments, patches.shape[1], settings), moments, {passes.digests[row] for row in sample}


def _details(
    passes: Passes, training: np.ndarray, rows: np.ndarray, settings: SalienceSettings
) -> tuple[Salience, np.ndarray]:
    salience, moments, sample = fit_salience(passes, training, settings)

    def describe(digest: bytes, levels: np.ndarray) -> np.ndarray:
        patches = levels * np.float32(STEP)
        if digest not in sample or len(sample) == 1:
            return salience.details(patches)
        # A photo that helped to say what is usual would look more usual than a new one.
        return Salience.fit(moments.without(patches), len(patches), settings).details(patches)

    key = hashlib.sha256(b"".join(sorted(sample))).hexdigest()
    return salience, passes.derived(rows, describe, sample=key, salience=asdict(settings))
