"""A classifier in one ONNX file: image files in, predictions out."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from labelwarp.errors import LabelwarpError
from labelwarp.files import atomic_path
from labelwarp.images.decode import Damaged, Preprocessing, decode_each, describe
from labelwarp.model_file.metadata import read_description, read_taxonomy
from labelwarp.model_file.predictions import Prediction, back_off, likeliest
from labelwarp.model_file.runtime import UnreadableModelError, open_session, provider_of
from labelwarp.readers.find import find_images
from labelwarp.readers.listing import list_labelled

__all__ = ["Classifier"]

AnyPath = str | os.PathLike[str]

_BATCH = 32


class Classifier:
    """A `classifier.onnx`, or an `encoder.onnx` that awaits `with_support`. Make one with `load`."""

    size: int
    classes: tuple[str, ...]
    groups: dict[str, np.ndarray]

    def __init__(self, model: bytes, name: str, device: str = "auto") -> None:
        self._model, self._name, self._device = model, name, device
        try:
            self._session = open_session(model, device)
        except UnreadableModelError as error:
            raise LabelwarpError(
                f"{name} is not an ONNX model that runs here. Copy or export it again. ({error.__cause__})"
            ) from None
        description = read_description(self._session.get_modelmeta().custom_metadata_map, name)
        self.size = description["size"]
        self.classes = tuple(description.get("classes", ()))
        self.groups = {group: np.array(members) for group, members in description.get("groups", {}).items()}
        self._unlike_below: float | None = description.get("unlike_below")

    @classmethod
    def load(cls, path: AnyPath, device: str = "auto") -> Classifier:
        """Open a model file on the device `auto`, `cpu` or `cuda`."""
        try:
            model = Path(path).read_bytes()
        except OSError as error:
            raise LabelwarpError(
                f"Cannot read the model {path}: {error.strerror}. Give the path of a classifier.onnx."
            ) from None
        return cls(model, str(path), device)

    @property
    def provider(self) -> str:
        """The ONNX Runtime execution provider that runs the model."""
        return provider_of(self._session)

    def probabilities(self, images: np.ndarray) -> np.ndarray:
        """uint8 (n, size, size, 3) -> (n, classes), in the order of `classes`."""
        self._require_classes()
        if images.dtype != np.uint8 or images.shape[1:] != (self.size, self.size, 3):
            raise LabelwarpError(
                f"Expected uint8 images of shape (n, {self.size}, {self.size}, 3), not {images.dtype} "
                f"{images.shape}. labelwarp.images.load_images prepares them."
            )
        probabilities = np.empty((len(images), len(self.classes)), np.float32)
        for start in range(0, len(images), _BATCH):
            rows = slice(start, start + _BATCH)
            (probabilities[rows],) = self._session.run(["probabilities"], {"images": images[rows]})
        return probabilities

    def predict(
        self,
        paths: AnyPath | Iterable[AnyPath],
        top_k: int = 3,
        confidence: float = 0.7,
        *,
        least_risk: bool = False,
    ) -> list[Prediction]:
        """Classify image files and folders, in the order given. One error lists all damaged images.

        Where no class reaches the probability `confidence`, a prediction also names an ancestor that does.
        `least_risk` ranks the classes by their expected distance in the taxonomy, for milder mistakes.
        """
        outcomes = list(self.stream(paths, top_k, confidence, least_risk=least_risk))
        _refuse([outcome for outcome in outcomes if isinstance(outcome, Damaged)])
        return [outcome for outcome in outcomes if isinstance(outcome, Prediction)]

    def stream(
        self,
        paths: AnyPath | Iterable[AnyPath],
        top_k: int = 3,
        confidence: float = 0.7,
        *,
        least_risk: bool = False,
    ) -> Iterator[Prediction | Damaged]:
        """As `predict`, a batch at a time; a damaged image gives a record with its `path` and `reason`."""
        self._require_classes()
        if top_k < 1:
            raise LabelwarpError(f"top_k is {top_k}; it must be 1 or more.")
        if not 0 <= confidence <= 1:
            raise LabelwarpError(f"confidence is {confidence}; it must be from 0 to 1.")
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        files = [file for path in given for file in find_images([Path(path)])]
        distances = self._distances() if least_risk else None

        def answer(file: Path, probabilities: np.ndarray, familiarity: np.ndarray) -> Prediction:
            return Prediction(
                image=file,
                top=likeliest(probabilities, self.classes, top_k, distances),
                ancestor=back_off(probabilities, self.groups, confidence),
                unlike_any_class=self._unlike_below is not None and bool(familiarity < self._unlike_below),
            )

        outcomes = zip(files, self._run(files, ["probabilities", "familiarity"]), strict=True)
        return (row if isinstance(row, Damaged) else answer(file, *row) for file, row in outcomes)

    def with_support(self, folder: AnyPath) -> Classifier:
        """A new classifier with the class folders in `folder` added or replaced, without training."""
        # Imported here: plain prediction needs neither onnx nor SciPy, and starts sooner without them.
        import onnx

        from labelwarp.model_file.graph import build_classifier, read_prototypes
        from labelwarp.research.prototypes.prototypes import fit_prototypes

        files, names = _support_images(Path(folder))
        rows = list(self._run(files, ["features"]))
        _refuse([row for row in rows if isinstance(row, Damaged)])
        features = np.array([row[0] for row in rows if not isinstance(row, Damaged)])
        model = onnx.load_model_from_string(self._model)
        if self.classes:
            prototypes = read_prototypes(model).with_support(features, names)
        else:
            classes, labels = np.unique(names, return_inverse=True)
            prototypes = fit_prototypes(features, labels, classes.tolist(), None, seed=0)
        return Classifier(build_classifier(model, prototypes).SerializeToString(), self._name, self._device)

    def save(self, path: AnyPath) -> None:
        """Write the model as one ONNX file, atomically."""
        if Path(path).is_dir():
            raise LabelwarpError(
                f"{path} is a folder. Give a file name such as {Path(path, 'classifier.onnx')}."
            )
        with atomic_path(Path(path)) as partial:
            partial.write_bytes(self._model)

    def _run(self, files: Sequence[Path], outputs: list[str]) -> Iterator[tuple[np.ndarray, ...] | Damaged]:
        """For each file, its row of each output."""
        decoded = decode_each(files, Preprocessing(self.size, version=1))
        while batch := list(islice(decoded, _BATCH)):
            images = [image for image in batch if not isinstance(image, Damaged)]
            arrays = self._session.run(outputs, {"images": np.stack(images)}) if images else []
            rows = zip(*arrays, strict=True)
            yield from (image if isinstance(image, Damaged) else next(rows) for image in batch)

    def _distances(self) -> np.ndarray:
        from labelwarp.taxonomy.metrics import class_distances

        taxonomy, nodes = read_taxonomy(self._session.get_modelmeta().custom_metadata_map)
        if taxonomy is None or None in nodes:
            raise LabelwarpError(
                f"Not every class of {self._name} has a place in a taxonomy, so risks are unknown. "
                "Predict without least risk."
            )
        return class_distances(taxonomy, [node for node in nodes if node is not None]).astype(np.float32)

    def _require_classes(self) -> None:
        if not self.classes:
            raise LabelwarpError(
                f"{self._name} is an encoder and knows no classes. Use classifier.onnx, "
                "or give a folder of class folders with --support (in Python, with_support)."
            )


def _support_images(folder: Path) -> tuple[list[Path], list[str]]:
    listing = list_labelled(folder)
    labelled = [
        (file, label)
        for file, label, part in zip(listing.paths, listing.labels, listing.parts, strict=True)
        if label and part in (None, "train")
    ]
    if not labelled:
        raise LabelwarpError(
            f"{folder} holds no labelled training images. Put each class's images in a folder of its own, "
            f"such as {folder / 'lynx' / '1.jpg'}."
        )
    return [file for file, _ in labelled], [label for _, label in labelled]


def _refuse(damaged: list[Damaged]) -> None:
    if damaged:
        raise LabelwarpError(f"{describe(damaged)}\nReplace or remove what is listed.")
