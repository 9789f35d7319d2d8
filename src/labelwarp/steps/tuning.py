"""The optional step between embedding and fitting. `--small` tunes the smallest encoder on pseudo-labels."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labelwarp.encoders.catalogue import image_weights
from labelwarp.encoders.features import ImageFeatures
from labelwarp.encoders.tuning import TuningSet, is_tunable, tuned_encoder
from labelwarp.fit_options import FitOptions
from labelwarp.heads.data import PseudoLabels, TrainingData
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.readers.notes import Caution, log_notes
from labelwarp.rows import rows_by_class
from labelwarp.steps.embedding import Embedded, Tuning
from labelwarp.validation.folds import deal_groups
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


def tune(embedded: Embedded, options: FitOptions, *, change_weights: bool = True) -> Embedded:
    """With `small`, keep the smallest encoder, tuned if possible, and the full model's pseudo-labels."""
    if not options.small:
        return embedded
    if len(embedded.encoders) == 1:
        note = Caution(
            "--small keeps the smallest of several encoders. There is only one, so it has no effect."
        )
        log_notes([note])
        return replace(embedded, dataset=replace(embedded.dataset, notes=[*embedded.dataset.notes, note]))
    number, widths = int(np.argmin([image_weights(each) for each in embedded.encoders])), embedded.widths
    encoder, columns = embedded.encoders[number], slice(sum(widths[:number]), sum(widths[: number + 1]))
    # The teacher labels the pool's photos of a held-out label's scene, and the student would recognise it.
    data, scales = with_neighbours(embedded.data), embedded.scales[columns]
    (rows, classes, used), features = distillation_set(data, options.seed), data.features[:, columns]
    if tuned := bool(change_weights and len(rows) and is_tunable(encoder)):
        images, digests = embedded.dataset.images, embedded.digests
        given = TuningSet(
            [images[row] for row in rows], [digests[row] for row in rows], classes, embedded.preprocessing
        )
        encoder = tuned_encoder(encoder, given, options.compute, options.seed)
        again = ImageFeatures(images, [encoder], embedded.preprocessing, options.compute)
        features = again.complete("Embedding with the tuned encoder").features * scales
    pseudo_labels = _pseudo_labels(data.ignoring(data.labelled & ~used))
    used = used & (tuned or pseudo_labels is not None)
    tuning = Tuning(embedded.encoders, tuned * len(rows), int(np.sum(used & data.fair)))
    features = np.ascontiguousarray(features, np.float32)
    data = replace(data, features=features, texts={}, tuned_on=used, pseudo_labels=pseudo_labels)
    return replace(
        embedded, encoders=(encoder,), data=data, scales=scales, widths=[len(scales)], tuning=tuning
    )


def distillation_set(
    data: TrainingData, seed: int, settings: DistillationSettings = DistillationSettings()
) -> DistillationSet:
    """Keep some groups out for testing, and give the other images a class by the full model."""
    generator = np.random.default_rng(seed)
    seen = data.ignoring(_kept_for_testing(data, generator, settings))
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


def _kept_for_testing(
    data: TrainingData, generator: np.random.Generator, settings: DistillationSettings
) -> np.ndarray:
    """(n,) bool: a quarter of the labels, or up to half of few, by whole groups. Each class keeps one."""
    labels, rows = data.labels, np.flatnonzero(data.fair)
    groups = data.group_numbers
    parts = min(max(len(rows) // settings.enough_to_test, 2), 4)
    kept = deal_groups(groups, labels, rows, parts, generator)[groups] == 1
    emptied = np.flatnonzero((data.ignoring(kept).shots == 0) & (data.shots > 0))
    return kept & ~np.isin(groups, groups[np.isin(labels, emptied)])


def _in_turns(classes: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """The rows that have a class: one of each class, then a second of each, and so on."""
    rows, turns = np.flatnonzero(classes >= 0), np.zeros(len(classes), np.int64)
    for members in rows_by_class(classes, rows).values():
        turns[members] = generator.permutation(len(members))
    return rows[np.argsort(turns[rows], kind="stable")]
