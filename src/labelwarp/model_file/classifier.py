"""A classifier in one ONNX file: images in, predictions out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from onnxruntime import InferenceSession

from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import Damaged, Source, decode_each, find_white, name_of, refuse_damaged
from labelwarp.images.digest import fingerprint
from labelwarp.model_file import metadata
from labelwarp.model_file.checksum import require_intact, sealed
from labelwarp.model_file.predictions import Guess, Prediction, likeliest
from labelwarp.model_file.runtime import UnreadableModelError, open_session, provider_of
from labelwarp.model_file.saving import save_model
from labelwarp.readers.find import Pictures, find_sources
from labelwarp.readers.options import Location, read_options
from labelwarp.validation.decision import DEFAULT_THRESHOLD, DecisionRule, Estimate, Evaluation, evaluate

if TYPE_CHECKING:
    from labelwarp.readers.dataset import Dataset
    from labelwarp.readers.listing import Images

__all__ = ["Classifier"]

_BATCH = 32


class _Unset(float):
    """The default that was released, which now gives way to the file's own threshold."""


_OF_THE_FILE = _Unset(DEFAULT_THRESHOLD)


class Classifier:
    """A model file: a classifier, or an encoder that awaits `with_support`. Get one from `load` or `fit`."""

    size: int
    classes: tuple[str, ...]
    groups: dict[str, np.ndarray]
    threshold: float
    estimate: Estimate | None
    """The range for balanced accuracy on new photos, where the fit could tell."""
    gains: dict[str, float | None]
    """The points that each kind of knowledge gained, where the fit could tell."""

    def __init__(
        self,
        model: bytes,
        name: str,
        device: str = "auto",
        report: str | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        """A model that was just built comes with its metadata, and is not opened until it is run."""
        self._model, self._name, self._device, self._report = model, name, device, report
        self._properties = self._stored_properties() if properties is None else properties
        self._description = metadata.read_description(self._properties, name)
        if properties is None:
            require_intact(model, self._properties, name)
        self._rule, self._fit = metadata.rule_of(self._description), self._description.get("fit", {})
        self.size = self._description["size"]
        self.classes, self.threshold = self._rule.classes, self._rule.threshold
        self.groups = {group: np.array(members) for group, members in self._rule.groups.items()}
        self.estimate = Estimate(**self._fit["estimate"]) if self._fit.get("estimate") else None
        self.gains = self._fit.get("gains", {})

    @classmethod
    def load(cls, path: Location, device: str = "auto") -> Classifier:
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
                f"{images.shape}. `predict` takes images of any size."
            )
        batches = [
            self._outputs(images[at : at + _BATCH], "probabilities")[0]
            for at in range(0, len(images), _BATCH)
        ]
        return np.concatenate([np.empty((0, len(self.classes)), np.float32), *batches])

    def features(self, images: Sequence[Source]) -> np.ndarray:
        """(n, d): what the file's encoder makes of the images."""
        return np.array([row[0] for row in refuse_damaged(self._run(images, "features"))])

    def predict(
        self,
        paths: Pictures,
        top_k: int = 3,
        confidence: float | None = _OF_THE_FILE,
        *,
        least_risk: bool = False,
    ) -> list[Prediction]:
        """Classify files, folders, PIL images and arrays, in the order given. One error lists all damaged.

        Where no class reaches the probability `confidence`, by default the file's `threshold`, the answer is
        an ancestor that does. `least_risk` ranks the classes by their expected distance in the taxonomy.
        """
        return refuse_damaged(self.stream(paths, top_k, confidence, least_risk=least_risk))

    def stream(
        self,
        paths: Pictures,
        top_k: int = 3,
        confidence: float | None = _OF_THE_FILE,
        *,
        least_risk: bool = False,
    ) -> Iterator[Prediction | Damaged]:
        """As `predict`, a batch at a time; a damaged image gives a record with its `path` and `reason`."""
        rule = self._rule_for(confidence)
        if top_k < 1:
            raise LabelwarpError(f"top_k is {top_k}; it must be 1 or more.")
        images, distances = find_sources(paths), self._distances() if least_risk else None

        def prediction(image: Path, probabilities: np.ndarray, in_distribution: np.ndarray) -> Prediction:
            masses = rule.masses(probabilities[None])
            top = likeliest(probabilities, self.classes, top_k, distances)
            unlike = bool(rule.is_unlike(in_distribution))
            decision = int(self._decisions(rule, masses)[0])
            name = rule.answers[decision]
            answer = None if name is None else Guess(name, min(float(masses[0, decision]), 1.0))
            ancestor = answer if decision >= len(self.classes) else None
            return Prediction(
                image, top, ancestor, unlike, None if unlike else ancestor or (answer and top[0])
            )

        outcomes = enumerate(self._run(images, "probabilities", "familiarity"))
        return (
            row if isinstance(row, Damaged) else prediction(name_of(images[at], at), *row)
            for at, row in outcomes
        )

    def evaluate(
        self,
        images: Images,
        labels: Iterable[Any] | None = None,
        *,
        confidence: float | None = _OF_THE_FILE,
        **reading: Any,
    ) -> Evaluation:
        """Score the file on labelled images, given as `fit` takes them."""
        from tqdm import tqdm

        from labelwarp.model_file.labelled import examination
        from labelwarp.readers.notes import log_notes

        rule = self._rule_for(confidence)
        dataset = self._read(images, labels, reading, self.classes)
        exam = examination(dataset, self._fitted_on)
        log_notes(exam.notes)
        white = dataset.white if reading.get("bit_depth") else None
        outcomes = self._run(exam.images, "probabilities", "familiarity", white=white)
        answers = []
        for row in tqdm(outcomes, "Scoring", len(exam.images), unit=" images", delay=2, mininterval=1):
            ((probabilities, in_distribution),) = refuse_damaged([row])
            decision = self._decisions(rule, rule.masses(probabilities[None]))[0]
            answers.append(
                (
                    probabilities.argmax(),
                    len(rule.answers) - 1 if rule.is_unlike(in_distribution) else decision,
                )
            )
        best, decisions = np.array(answers).T
        return replace(evaluate(rule, best, decisions, exam.truth), notes=tuple(exam.notes))

    def with_support(self, folder: Images, *, add: bool = False, replace: bool = False) -> Classifier:
        """A new classifier that also has the labelled images' classes, without training.

        Images of a class that it has need `add`, to join what it knows, or `replace`, to take its place.
        """
        if add and replace:
            raise LabelwarpError("--add and --replace exclude each other. Give one of them.")
        # Imported here: plain prediction needs neither onnx nor SciPy, and starts sooner without them.
        import onnx

        from labelwarp.model_file import support, version1
        from labelwarp.model_file.labelled import support_images

        # Version 1 takes labels as they are spelt, and any node as a class.
        known = () if self._is_version_1 else self.classes
        images, labels = support_images(self._read(folder, None, {}, known))
        features, model = self.features(images), onnx.load_model_from_string(self._model)
        about = {"fitted_on": " ".join(sorted({*self._fitted_on, *map(fingerprint, images)}))}
        joins = add if add or replace else None
        if not self.classes:
            model = support.fit_on(model, features, labels, about)
        elif self._is_version_1:
            model = version1.extend(model, features, labels, joins)
        else:
            model = support.extend(model, features, labels, joins, about)
        return Classifier(sealed(model), self._name, self._device)

    def save(self, path: Location) -> None:
        """Write the model as one ONNX file, atomically. One that `fit` made writes its report beside it."""
        save_model(Path(path), self._model, self._report)

    def _read(
        self, images: Images, labels: Iterable[Any] | None, reading: dict[str, Any], known: tuple[str, ...]
    ) -> Dataset:
        from labelwarp.model_file.labelled import stored_classes
        from labelwarp.readers.dataset import read_labelled, without_damaged

        options, classes = read_options(reading), stored_classes(known, self._properties)
        return without_damaged(
            read_labelled(images, labels, classes=classes, options=options), skip=options.skip_damaged
        )

    def _run(
        self, images: Sequence[Source], *outputs: str, white: int | None = None
    ) -> Iterator[tuple[np.ndarray, ...] | Damaged]:
        """For each image, its row of each output. `white` overrides the file's."""
        preprocessing = metadata.preprocessing_of(self._description)
        if preprocessing.version > 1:
            preprocessing = replace(preprocessing, white=white or preprocessing.white or find_white(images))
        decoded = decode_each(images, preprocessing)
        while batch := list(islice(decoded, _BATCH)):
            sound = [image for image in batch if not isinstance(image, Damaged)]
            rows = zip(*(self._outputs(np.stack(sound), *outputs) if sound else []), strict=True)
            yield from (image if isinstance(image, Damaged) else next(rows) for image in batch)

    @cached_property
    def _session(self) -> InferenceSession:
        return open_session(self._model, self._device)

    def _stored_properties(self) -> Mapping[str, str]:
        try:
            return self._session.get_modelmeta().custom_metadata_map
        except (UnreadableModelError, UnicodeDecodeError) as error:
            raise LabelwarpError(
                f"{self._name} is not an ONNX model that runs here. Copy or export it again. "
                f"({error.__cause__ or error})"
            ) from None

    def _outputs(self, images: np.ndarray, *names: str) -> list[np.ndarray]:
        arrays: list[np.ndarray] = self._session.run(list(names), {"images": images})
        if not all(np.isfinite(array).all() for array in arrays):
            raise LabelwarpError(f"{self._name} is damaged: it gives NaN. Copy or export it again.")
        return arrays

    @property
    def _fitted_on(self) -> list[str]:
        return str(self._fit.get("fitted_on", "")).split()

    @property
    def _is_version_1(self) -> bool:
        return bool(self._description["format_version"] == 1)

    def _rule_for(self, confidence: float | None) -> DecisionRule:
        self._require_classes()
        if confidence is None or confidence is _OF_THE_FILE:
            return self._rule
        if not 0 <= confidence <= 1:
            raise LabelwarpError(f"confidence is {confidence}; it must be from 0 to 1.")
        return replace(self._rule, threshold=confidence)

    def _decisions(self, rule: DecisionRule, masses: np.ndarray) -> np.ndarray:
        """Where nothing is likely enough, version 1 answers with the likeliest class."""
        decisions = rule.decide(masses)
        unsure = self._is_version_1 & (decisions == len(rule.answers) - 1)
        return np.where(unsure, masses[:, : len(self.classes)].argmax(axis=1), decisions)

    def _distances(self) -> np.ndarray:
        from labelwarp.taxonomy.metrics import class_distances

        taxonomy, nodes = metadata.read_taxonomy(self._properties)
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
