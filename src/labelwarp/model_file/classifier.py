"""A classifier in one ONNX file: images in, predictions out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from onnxruntime import InferenceSession

from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import Damaged, Source, decode_each, name_of, refuse_damaged
from labelwarp.images.digest import fingerprint
from labelwarp.keywords import ImageReading, Labels, takes
from labelwarp.model_file import metadata
from labelwarp.model_file.checksum import require_intact, sealed
from labelwarp.model_file.predictions import Guess, Prediction, likeliest
from labelwarp.model_file.runtime import UnreadableModelError, open_session, provider_of
from labelwarp.model_file.saving import save_model
from labelwarp.readers.find import Pictures, find_sources
from labelwarp.readers.options import Location, ReadOptions
from labelwarp.validation.decision import DecisionRule, Estimate, Evaluation, evaluate

if TYPE_CHECKING:
    from pandas import DataFrame

    from labelwarp.readers.dataset import Dataset

__all__ = ["Classifier"]

_BATCH = 32


class Classifier:
    """A model file that classifies images. Get one from `labelwarp.fit` or `Classifier.load`.

    Attributes:
        classes: The class names.
        groups: The wider answers, narrowest first, each with the positions of its classes.
        threshold: The probability that an answer needs.
        estimate: The range (`low`, `high`) for balanced accuracy on new photos, in per cent, or None.
        gains: The points that each kind of knowledge gained, or None where the labels could not tell.
        size: The side of the square input, in pixels.
        provider: The ONNX Runtime execution provider that runs it.

    Example:
        >>> model = Classifier.load("model.onnx")
        >>> model.predict("new.png")[0].label
        'cat'
        >>> model.evaluate("unsorted").images
        12
        >>> model.with_support("more").save("with_lynx.onnx")
    """

    size: int
    classes: tuple[str, ...]
    groups: dict[str, np.ndarray]
    threshold: float
    estimate: Estimate | None
    gains: dict[str, float | None]

    def __init__(
        self,
        model: bytes,
        name: str,
        device: str = "auto",
        report: str | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        # A model that was just built comes with its `properties`, and is not opened until it is run.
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
        """Open a model file.

        Args:
            path: An ONNX file that labelwarp wrote.
            device: "auto", "cpu" or "cuda".

        Returns:
            The classifier. An encoder's file has no classes until `with_support` gives it some.
        """
        try:
            model = Path(path).read_bytes()
        except OSError as error:
            raise LabelwarpError(
                f"Cannot read the model {path}: {error.strerror}. Give the path of a classifier.onnx."
            ) from None
        return cls(model, str(path), device)

    @property
    def provider(self) -> str:
        return provider_of(self._session)

    def probabilities(self, images: np.ndarray) -> np.ndarray:
        """Score images that are already decoded and resized.

        Args:
            images: A uint8 array (n, size, size, 3).

        Returns:
            The probabilities (n, classes), in the order of `classes`.
        """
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
        self, paths: Pictures, top_k: int = 3, confidence: float | None = None, *, least_risk: bool = False
    ) -> list[Prediction]:
        """Classify images. One error lists all the damaged ones.

        Args:
            paths: Files, folders, PIL images or arrays.
            top_k: How many classes to list for each image.
            confidence: The probability that an answer needs, in place of `threshold`. Where no class
                reaches it, the answer is a group that does, or else unknown.
            least_risk: Rank the classes by their expected distance in the taxonomy, for milder mistakes.

        Returns:
            A prediction for each image, in the order given.
        """
        return refuse_damaged(self.stream(paths, top_k, confidence, least_risk=least_risk))

    def stream(
        self, paths: Pictures, top_k: int = 3, confidence: float | None = None, *, least_risk: bool = False
    ) -> Iterator[Prediction | Damaged]:
        """Classify images lazily, a batch at a time.

        Args:
            paths: As for `predict`.
            top_k: Likewise.
            confidence: Likewise.
            least_risk: Likewise.

        Returns:
            An iterator with a `Prediction` for each image, or a `Damaged` for one that cannot be read.
        """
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

    @takes(ImageReading)
    def evaluate(
        self,
        images: Pictures | DataFrame,
        labels: Labels = None,
        *,
        confidence: float | None = None,
        **options: Unpack[ImageReading],
    ) -> Evaluation:
        """Score the model on labelled images. Of a divided source it takes the test part.

        Args:
            images: The photos, as for `fit`.
            labels: Their labels, as for `fit`.
            confidence: As for `predict`.

        Returns:
            The accuracies and the share of false answers.
        """
        from tqdm import tqdm

        from labelwarp.model_file.labelled import examination
        from labelwarp.readers.notes import log_notes

        rule = self._rule_for(confidence)
        dataset = self._read(images, labels, ReadOptions(**options), self.classes)
        exam = examination(dataset, self._fitted_on)
        log_notes(exam.notes)
        given = {"white": options.get("bit_depth") and dataset.white, "channels": dataset.channels}
        outcomes = self._run(exam.images, "probabilities", "familiarity", **given)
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

    def with_support(
        self, folder: Location | DataFrame, *, add: bool = False, replace: bool = False
    ) -> Classifier:
        """Add classes, or photos of known classes, without training.

        Args:
            folder: Class folders or a label table. A class that the model has needs `add` or `replace`.
            add: Join such photos to what the model knows of their class.
            replace: Forget what it knew of their class, and keep only these photos.

        Returns:
            A new classifier. This one stays as it is.
        """
        if add and replace:
            raise LabelwarpError("--add and --replace exclude each other. Give one of them.")
        # Imported here: plain prediction needs neither onnx nor SciPy, and starts sooner without them.
        import onnx

        from labelwarp.model_file import support, version1
        from labelwarp.model_file.labelled import support_images

        # Version 1 takes labels as they are spelt, and any node as a class.
        known = () if self._is_version_1 else self.classes
        images, labels = support_images(self._read(folder, None, ReadOptions(), known))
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
        """Write the model as one ONNX file, atomically. One that `fit` made writes its report beside it.

        Args:
            path: The file's name. Only an earlier model is ever overwritten.
        """
        save_model(Path(path), self._model, self._report)

    def _read(
        self, images: Pictures | DataFrame, labels: Labels, options: ReadOptions, known: tuple[str, ...]
    ) -> Dataset:
        from labelwarp.model_file.labelled import stored_classes
        from labelwarp.readers.dataset import read_labelled, without_damaged

        classes = stored_classes(known, self._properties)
        return without_damaged(
            read_labelled(images, labels, classes=classes, options=options), skip=options.skip_damaged
        )

    def _run(
        self, images: Sequence[Source], *outputs: str, **given: Any
    ) -> Iterator[tuple[np.ndarray, ...] | Damaged]:
        """Run the model, and yield each image's rows. What is `given` overrides the preprocessing."""
        preprocessing = metadata.preprocessing_of(self._description)
        overrides = {name: value for name, value in given.items() if value}
        decoded = decode_each(images, replace(preprocessing, **overrides))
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
        if confidence is None:
            return self._rule
        if not 0 <= confidence <= 1:
            raise LabelwarpError(f"confidence is {confidence}; it must be from 0 to 1.")
        return replace(self._rule, threshold=confidence)

    def _decisions(self, rule: DecisionRule, masses: np.ndarray) -> np.ndarray:
        """Apply the rule. Where nothing is likely enough, version 1 answers with the likeliest class."""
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
