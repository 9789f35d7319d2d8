"""`--small`: keeping only the smallest encoder, tuned on the full model's pseudo-labels."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labelwarp.encoders.catalogue import image_weights
from labelwarp.encoders.tuning import TuningSet, distilled_encoder, is_tunable
from labelwarp.fit_options import FitOptions
from labelwarp.heads.data import PseudoLabels, TrainingData
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.readers.notes import Caution, log_notes
from labelwarp.rows import rows_by_class
from labelwarp.steps.details import with_details
from labelwarp.steps.embedding import Distilling, Embedded
from labelwarp.validation.folds import kept_for_testing
from labelwarp.validation.groups import with_neighbours


@dataclass(frozen=True)
class DistillationSettings:
    """When the small encoder is tuned, and on what."""

    most_images: int = 5000  # whose tokens take 1 GB
    # Tuning forgets what its images do not show, so most classes must have enough of them.
    enough_images: int = 4
    enough_classes: float = 0.75
    enough_to_test: int = 80  # labels to keep out, but at least a quarter of all and at most half


class DistillationSet(NamedTuple):
    rows: np.ndarray  # (m,): the images to tune on; none if they are too few or too one-sided
    classes: np.ndarray  # (m,): each one's label, or its pseudo-label
    used: np.ndarray  # (n,) bool: the labels that the teacher sees, which can test nothing afterwards


def distil(embedded: Embedded, options: FitOptions) -> Embedded:
    """Keep the smallest encoder, tuned if possible, and the full model's pseudo-labels and details."""
    full, passes = with_details(embedded, options.seed), embedded.passes
    if len(embedded.encoders) == 1:
        note = Caution(
            "--small keeps the smallest of several encoders. There is only one, so it has no effect."
        )
        log_notes([note])
        return replace(full, dataset=replace(full.dataset, notes=[*full.dataset.notes, note]))
    small = embedded.with_only(int(np.argmin([image_weights(each) for each in embedded.encoders])))
    # The teacher labels the pool's photos of a held-out label's scene, and the student would recognise it.
    data, (encoder,) = with_neighbours(full.data), small.encoders
    small = replace(small, data=replace(data, features=small.data.features, texts={}), unused=full.unused)
    rows, classes, used = distillation_set(data, options.seed)
    if tuned := bool(len(rows) and is_tunable(encoder)):
        given = TuningSet.of(passes, rows, classes)
        small = small.embedded_again(0, distilled_encoder(encoder, given, options.seed))
    pseudo_labels = _pseudo_labels(data.ignoring(data.labelled & ~used))
    used = used & (tuned or pseudo_labels is not None)
    small = replace(
        small,
        data=replace(small.data, tuned_on=used, pseudo_labels=pseudo_labels),
        distilling=Distilling(embedded.encoders, tuned * len(rows), int(np.sum(used & data.fair))),
    )
    return with_details(small, options.seed, full.detail_weights)


def distillation_set(
    data: TrainingData, seed: int, settings: DistillationSettings = DistillationSettings()
) -> DistillationSet:
    """Keep some groups out for testing, and give the other images a class by the full model."""
    generator = np.random.default_rng(seed)
    parts = min(max(int(data.fair.sum()) // settings.enough_to_test, 2), 4)
    seen = data.ignoring(kept_for_testing(data, parts, generator))
    classes = np.where(seen.labelled, seen.labels, -1)
    if guessed := _pseudo_labels(seen):
        classes[seen.pool] = guessed.likeliest[seen.pool]
    rows = _in_turns(classes, generator)[: settings.most_images]
    shown = np.bincount(classes[rows], minlength=len(data.classes)) >= settings.enough_images
    rows = rows if shown.mean() >= settings.enough_classes else rows[:0]
    return DistillationSet(rows, classes[rows], seen.labelled)


def _pseudo_labels(data: TrainingData) -> PseudoLabels | None:
    """The full model's pseudo-labels, with zeros in the rows outside the pool."""
    if (found := PrototypeEstimator.default(data).pseudo_labels(data)) is None:
        return None
    padded = PseudoLabels(*(np.zeros((len(data.labels), each.shape[1]), each.dtype) for each in found))
    padded.classes[data.pool], padded.weights[data.pool] = found
    return padded


def _in_turns(classes: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """The rows that have a class: one of each class, then a second of each, and so on."""
    rows, turns = np.flatnonzero(classes >= 0), np.zeros(len(classes), np.int64)
    for members in rows_by_class(classes, rows).values():
        turns[members] = generator.permutation(len(members))
    return rows[np.argsort(turns[rows], kind="stable")]
