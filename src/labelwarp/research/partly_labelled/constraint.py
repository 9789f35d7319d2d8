"""+Q in training: where Q comes from, and each batch's target. The paper is Chen and Yin 2019."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from labelwarp.errors import LabelwarpError
from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.losses import frequencies
from labelwarp.research.losses.frequencies import FrequencyConstraint
from labelwarp.research.partly_labelled.batch import Batch
from labelwarp.research.partly_labelled.generative import ramp
from labelwarp.research.partly_labelled.split import LabelSplit
from labelwarp.research.settings import ConstraintSettings
from labelwarp.research.training.loop import History
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.frequencies import Frequencies, partition


def known_frequencies(
    settings: ConstraintSettings, images: ImageSet, split: LabelSplit, taxonomy: Taxonomy, seed: int
) -> Frequencies:
    """Q as the settings give it. Refuses those that would need labels which nobody has."""
    names = split.names(images)
    if not np.isin(images.labels[split.unlabelled], split.classes).all():
        if settings.frequencies == "known":
            raise LabelwarpError(
                "Some images have no label, or a coarse one, so their class frequencies are unknown. Set "
                "constraint.frequencies to `name: share` lines, a CSV file, or uniform."
            )
        if settings.target != "dataset":
            raise LabelwarpError(
                f"constraint.target {settings.target} looks at hidden labels, and some images have none. "
                "Set it to dataset."
            )
    if settings.frequencies == "known":
        known = Frequencies.of_classes(split.class_sizes)
    elif settings.frequencies == "uniform":
        known = Frequencies.of_classes(np.ones(len(names)))
    else:
        known = partition(settings.frequencies, names, taxonomy, settings.unit)
    return known.with_noise(settings.noise, np.random.default_rng(seed))


def switch_step(settings: ConstraintSettings, history: History) -> int | None:
    """Where the bootstrap phase ended, if it did."""
    if settings.target != "marked":
        return None
    passed = (int(point["step"]) for point in history.curve if point["validation"] > settings.switch_accuracy)
    return next(passed, None) if settings.switch_step is None else settings.switch_step


class BatchConstraint:
    """λ₃·ℓ_c on the unlabelled batch."""

    def __init__(
        self, settings: ConstraintSettings, known: Frequencies, images: ImageSet, split: LabelSplit
    ) -> None:
        self._settings, self._known = settings, known
        self.frequencies = FrequencyConstraint(known, split.names(images))
        # The only path from a hidden label to training.
        self._peek: Callable[[np.ndarray], np.ndarray] = lambda rows: split.truth(images, rows)

    def __call__(self, batch: Batch) -> Tensor:
        pooled = self.frequencies.batch_shares(batch.unlabelled.logits)
        weight = self._settings.weight * ramp(batch.maturity)
        return weight * frequencies.divergence(pooled, self._target(batch, pooled))

    def _target(self, batch: Batch, pooled: Tensor) -> Tensor:
        settings, shares = self._settings, self.frequencies.shares
        if settings.target == "dataset":
            return shares
        switched = (
            batch.model.trusts_itself if settings.switch_step is None else batch.step >= settings.switch_step
        )
        if settings.target == "marked" and switched:
            return frequencies.autoregressive_target(shares, pooled, settings.tolerance)

        cells = self._known.cell_of_class[self._peek(batch.unlabelled_rows)]
        in_batch = batch.tensor(np.bincount(cells, minlength=len(shares)) / len(cells))
        if settings.target == "batch_oracle":
            # Half an image for an absent class: the divergence from a share of zero would drown all else.
            return frequencies.as_target(in_batch.clamp(min=0.5 / len(cells)))
        if settings.marks == "range":
            return frequencies.range_target(shares, in_batch)
        margin = frequencies.margin(len(cells), settings.mark_chance)
        return frequencies.bootstrap_target(shares, in_batch >= shares + margin, margin)


def reconstruction(weight: float, batch: Batch) -> Tensor:
    """λ₂·ℓ_r: the Euclidean distance, not squared, from each clean image to the decoding of its embedding."""
    decoder = batch.model.autoencoder
    assert decoder is not None
    errors = batch.model.run(decoder, batch.unlabelled.features).sigmoid() - decoder.target(batch.clean)
    return weight * errors.flatten(1).norm(dim=1).mean()
