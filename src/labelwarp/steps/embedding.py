"""The second step of the main job: a data set's images and class names as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labelwarp.encoders.catalogue import DINOV2, Encoder, find_encoders, patch_encoder, require_exportable
from labelwarp.encoders.features import ImageFeatures, OnProgress, embed_texts, input_size
from labelwarp.encoders.passes import Passes
from labelwarp.encoders.texts import wordings
from labelwarp.encoders.tuning import can_tune
from labelwarp.errors import LabelwarpError
from labelwarp.fit_options import FitOptions
from labelwarp.heads.data import IGNORED, OUTSIDE, UNLABELLED, TrainingData
from labelwarp.heads.normality import PatchBank
from labelwarp.heads.salience import Salience
from labelwarp.images.decode import Preprocessing
from labelwarp.readers.dataset import Dataset, without_damaged
from labelwarp.readers.marks import BY_MODEL
from labelwarp.readers.notes import log_notes
from labelwarp.rows import spread
from labelwarp.taxonomy.label_relations import NOT_KNOWN
from labelwarp.validation.assessment import require_error_rate
from labelwarp.validation.catching import require_catchable, require_catchable_labels
from labelwarp.validation.groups import Layouts, with_groups
from labelwarp.validation.ranges import RangeSettings
from labelwarp.validation.selection import Difference
from labelwarp.validation.strangers import OpenSet

_BESIDE_A_TEXT_ENCODER = 0.6  # the scale of an encoder that reads no text
_VARIETIES = 0.3, 0.45  # variance over squared length, of photos that are all alike and of varied ones
_VARIETY_SAMPLE = 1000


class Details(NamedTuple):
    """The last columns of the features, which describe a photo's unusual places."""

    salience: Salience
    weights: tuple[float, ...]  # of what is unusual, and of how unusual it is


class Normality(NamedTuple):
    """What `--normal` found."""

    normal: int  # the class
    bank: PatchBank
    distances: np.ndarray  # (n,), of the labelled and the test photos
    evidence: dict[int, np.ndarray]  # of the same rows' patches


class Distilling(NamedTuple):
    """How the encoder and the pseudo-labels came about, under `--small`."""

    teachers: tuple[Encoder, ...]
    images: int  # that the encoder was tuned on; 0 if it was not
    labels: int  # that could otherwise have tested the model


class Adapting(NamedTuple):
    """What `--tune` did."""

    held_out: int  # labels that judged the first training; 0 if they were too few for any
    turns: tuple[int, ...]
    gain: Difference | None  # in points, on those labels
    used: bool


@dataclass(frozen=True, eq=False)
class Embedded:
    dataset: Dataset
    """Without the damaged images that were skipped."""
    passes: Passes
    data: TrainingData
    """Its features are the encoders' and then any details, times `scales`. It ignores the test part."""
    scales: np.ndarray  # (d,)
    widths: list[int]  # of each encoder's features
    test_labels: np.ndarray  # (n,): the class of each test image or OUTSIDE, and UNLABELLED elsewhere
    new: int = 0
    """How many images were not in the cache."""
    details: Details | None = None
    unused: int = 0
    """Unlabelled photos beyond the sample that details are found for."""
    distilling: Distilling | None = None
    adapting: Adapting | None = None
    idle: tuple[Encoder, ...] = ()
    """Those that were left out, since they added nothing."""
    normality: Normality | None = None
    open_set: OpenSet | None = None
    foreign: int = 0
    """Unlabelled photos that were left out together, since they seem to hold none of the classes."""

    @property
    def tested(self) -> np.ndarray:
        """(n,) bool: the test photos."""
        return self.test_labels != UNLABELLED

    @property
    def encoders(self) -> tuple[Encoder, ...]:
        return tuple(self.passes.encoders)

    @property
    def preprocessing(self) -> Preprocessing:
        return self.passes.preprocessing

    @property
    def digests(self) -> list[bytes]:
        return self.passes.digests

    @property
    def detail_weights(self) -> tuple[float, ...]:
        return self.details.weights if self.details else ()

    def columns_of(self, encoder: int) -> slice:
        return slice(sum(self.widths[:encoder]), sum(self.widths[: encoder + 1]))

    def with_only(self, encoder: int) -> "Embedded":
        """Keep one encoder's columns and any details, and no texts."""
        columns = np.r_[self.columns_of(encoder), sum(self.widths) : len(self.scales)]
        return replace(
            self,
            passes=replace(self.passes, encoders=self.encoders[encoder : encoder + 1]),
            data=replace(self.data, features=self.data.features.take(columns, axis=1), texts={}),
            scales=self.scales[columns],
            widths=self.widths[encoder : encoder + 1],
        )

    def embedded_again(self, number: int, encoder: Encoder) -> "Embedded":
        """Put a tuned `encoder` in place of the one of that `number`, for the rows that are in use."""
        passes, data, columns = self.passes, self.data, self.columns_of(number)
        rows = np.flatnonzero((data.labels != IGNORED) | self.tested)
        images, labelled = [passes.images[row] for row in rows.tolist()], data.labels[rows] != UNLABELLED
        again = ImageFeatures(images, [encoder], passes.preprocessing, passes.compute, labelled)
        features = data.features.copy()
        features[rows, columns] = (
            again.complete("Embedding with the tuned encoder").features * self.scales[columns]
        )
        encoders = (*self.encoders[:number], encoder, *self.encoders[number + 1 :])
        return replace(self, passes=replace(passes, encoders=encoders), data=replace(data, features=features))

    @property
    def drift(self) -> float:
        """The allowance in the range's lower end that these encoders need."""
        reads_text = any(encoder.reads_text for encoder in self.encoders)
        return RangeSettings.drift if reads_text else RangeSettings.drift_without_text


def check_dataset(dataset: Dataset, options: FitOptions) -> None:
    """Refuse a fit that these labels and encoders cannot give, before anything is embedded."""
    rows = zip(dataset.labels, dataset.parts, strict=True)
    labels = [label for label, part in rows if label and part != "test"]
    if dataset.tags is None:
        require_error_rate(
            options.max_error, sum(len(dataset.classes.members(label)) == 1 for label in labels)
        )
        require_catchable(dataset.classes, labels, options.normal, options.catch)
    elif options.max_error is not None or options.small or options.tune:
        raise LabelwarpError("--max-error, --small and --tune take one label an image. Leave them out.")
    elif set(dataset.parts) == {"test"}:
        raise LabelwarpError("Every photo is in the test split. Give some others, with or without labels.")
    else:
        require_catchable_labels(
            dataset.classes, dataset.tags[[part != "test" for part in dataset.parts]], options.catch
        )
    require_exportable(encoders := _encoders(dataset, options), options.compute.of_file)
    if options.normal is not None and patch_encoder(encoders) is None:
        raise LabelwarpError(f"--normal compares DINOv2's patches. Add --encoder {DINOV2}.")
    if options.tune and not can_tune(encoders):
        raise LabelwarpError(
            f"--tune trains DINOv2, which is not among the encoders. Add --encoder {DINOV2}."
        )
    reads_names = any(each.reads_text for each in encoders) and (options.use_names or dataset.descriptions)
    if not labels and not reads_names:
        raise LabelwarpError(
            "No image outside the test split has a label, so only the class names could tell the classes "
            "apart, and they are not read. Label some images, or use an encoder with a text tower."
        )


def embed_dataset(
    dataset: Dataset, options: FitOptions, skip_damaged: bool = False, progress: OnProgress | None = None
) -> Embedded:
    """Embed the images and the class names. Damaged images and a broken text tower are found first."""
    encoders, compute = _encoders(dataset, options), options.compute
    preprocessing = dataset.preprocessing(input_size(encoders))

    def look_up(given: Dataset) -> ImageFeatures:
        labelled = np.array([bool(label) for label in given.labels]) | given.outside
        return ImageFeatures(
            given.images, encoders, preprocessing, compute, labelled, options.normal is not None
        )

    cached = look_up(dataset)
    if (sound := without_damaged(dataset, cached.missing(), skip_damaged)) is not dataset:
        log_notes(list(sound.notes[len(dataset.notes) :]))
        dataset, cached = sound, look_up(sound)
    worded = wordings(dataset.classes, dataset.descriptions, use_names=options.use_names)
    lines = [line for each in worded.values() for line in each]
    read = [embed_texts(lines, each, compute) if lines and each.reads_text else None for each in encoders]
    features, widths, _, new = cached.complete(progress=progress)

    reads_text = [encoder.reads_text for encoder in encoders]
    scales = np.repeat(
        [1 if reads or not any(reads_text) else _BESIDE_A_TEXT_ENCODER for reads in reads_text], widths
    )
    features *= scales.astype(np.float32)
    texts = _text_features(list(worded), read, widths)

    everything = replace(
        TrainingData.of(features, dataset.labels, dataset.classes),
        texts=texts,
        frequencies=dataset.frequencies,
        picked=np.array([picked == BY_MODEL for picked in dataset.picked]),
    )
    if (tags := dataset.tags) is not None:
        everything = replace(
            everything, tags=tags, labels=np.where((tags != NOT_KNOWN).any(axis=1), 0, UNLABELLED)
        )
    tested = np.array([part == "test" for part in dataset.parts])
    everything.labels[outside := np.array(dataset.outside)] = OUTSIDE
    rows = cached.with_patches
    layouts = Layouts(rows, cached.passes.stacked("layouts", rows).astype(np.float32)) if len(rows) else None
    data = with_groups(everything.ignoring(tested), _numbered(dataset.groups), layouts)
    data = replace(
        data, variety=_variety(features[spread(np.flatnonzero(~(tested | outside)), _VARIETY_SAMPLE)])
    )
    test_labels = np.where(tested & (everything.labelled | outside), everything.labels, UNLABELLED)
    return Embedded(dataset, cached.passes, data, scales, widths, test_labels, new)


def _encoders(dataset: Dataset, options: FitOptions) -> tuple[Encoder, ...]:
    """With normal photos alone, only the patches are used, so by default only their encoder runs."""
    taught = {
        label for label, part in zip(dataset.labels, dataset.parts, strict=True) if label and part != "test"
    }
    return find_encoders(
        options.encoders or (DINOV2 if options.normal is not None and len(taught) == 1 else None)
    )


def _variety(features: np.ndarray) -> float:
    """To an encoder, tiles or cells all look alike. What it sees in them is often the light."""
    if len(features) < 2:
        return 1.0
    return float(
        np.interp(features.var(axis=0, ddof=1).sum() / np.square(features[0]).sum(), _VARIETIES, [0, 1])
    )


def _text_features(
    names: Sequence[str], read: Sequence[np.ndarray | None], widths: Sequence[int]
) -> dict[str, np.ndarray]:
    """Join each wording's features (classes, d), so that ⟨features, text⟩ is the text encoders' mean cosine.

    `read` has each encoder's features of all the wordings in a row, or None.
    """
    if not (found := [block for block in read if block is not None]):
        return {}
    blocks = [
        np.zeros((len(found[0]), width), np.float32) if block is None else block
        for block, width in zip(read, widths, strict=True)
    ]
    return dict(zip(names, np.split(np.hstack(blocks) / np.float32(len(found)), len(names)), strict=True))


def _numbered(groups: Sequence[str | None]) -> np.ndarray:
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups)) if group is not None}
    return np.array([numbers.get(group, -1) if group else -1 for group in groups], np.int64)
