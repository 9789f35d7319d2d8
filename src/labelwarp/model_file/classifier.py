"""A classifier in one ONNX file: images in, predictions out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from labelwarp.errors import LabelwarpError, counted, listed
from labelwarp.images.decode import Damaged, Source, refuse_damaged
from labelwarp.images.digest import fingerprint
from labelwarp.keywords import ImageReading, Labels, takes
from labelwarp.model_file import metadata
from labelwarp.model_file.answering import predictions, rule_for, scored
from labelwarp.model_file.checksum import sealed
from labelwarp.model_file.inputs import images_in
from labelwarp.model_file.predictions import Prediction, columns
from labelwarp.model_file.running import BATCH, ModelFile, read_model, with_progress
from labelwarp.model_file.runtime import provider_of
from labelwarp.model_file.saving import save_model, stored_report
from labelwarp.readers.find import Pictures
from labelwarp.readers.options import Location, ReadOptions
from labelwarp.validation.evaluation import Estimate, Evaluation

if TYPE_CHECKING:
    from pandas import DataFrame

    from labelwarp.model_file.counts import Count
    from labelwarp.model_file.explaining import Explainer
    from labelwarp.model_file.sorting import Sorter
    from labelwarp.readers.dataset import Dataset

__all__ = ["Classifier"]


class Classifier:
    """A model file that classifies images. Get one from `labelwarp.fit` or `Classifier.load`.

    A notebook shows it as its report.

    Attributes:
        classes: The class names.
        groups: The wider answers, narrowest first, each with the positions of its classes.
        threshold: The probability that an answer needs.
        normal: The class without faults, or None.
        multi_label: Whether an image may have several labels. `estimate` is then for mean average precision.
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
    normal: str | None
    multi_label: bool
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
        self._file, self._report = ModelFile(model, name, device, properties), report
        self._path: Path | None = None
        description = self._file.description
        rule, self._fit = metadata.rule_of(description), description.get("fit", {})
        self.size = description["size"]
        self.classes, self.threshold, self.normal = rule.classes, rule.threshold, rule.normal
        self.multi_label = "thresholds" in description
        self.groups = {group: np.array(members) for group, members in rule.groups.items()}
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
        classifier = cls(read_model(path), str(path), device)
        classifier._path = Path(path).absolute()
        return classifier

    def __repr__(self) -> str:
        classes = f"{counted(len(self.classes), 'class', 'classes')} ({listed(map(repr, self.classes), 5)})"
        measure = "mean average precision" if self.multi_label else "balanced accuracy"
        expected = (
            self.estimate and f", expect {self.estimate.low:.0f}% to {self.estimate.high:.0f}% {measure}"
        )
        return f"<Classifier: {classes if self.classes else 'an encoder without classes'}{expected or ''}>"

    def _repr_html_(self) -> str | None:
        """The report, in a frame that keeps its styles and the notebook's apart."""
        from html import escape

        report = stored_report(self._path) if self._path else self._report
        style = "width: 100%; height: 40rem; border: 0"
        return (
            report and f'<iframe title="Report" sandbox style="{style}" srcdoc="{escape(report)}"></iframe>'
        )

    @property
    def provider(self) -> str:
        return provider_of(self._file.session)

    def probabilities(self, images: Pictures | DataFrame) -> np.ndarray:
        """Give every class's probability.

        Args:
            images: What `predict` takes. An array must be decoded and resized: uint8 (n, size, size, 3).

        Returns:
            The probabilities (n, classes), in the order of `classes`.
        """
        rule_for(self._file)  # refuses an encoder
        if not isinstance(images, np.ndarray) or images.dtype.kind in "OU":  # which hold paths
            return self._stacked(images_in(images), "probabilities").reshape(-1, len(self.classes))
        if images.dtype != np.uint8 or images.shape[1:] != (self.size, self.size, 3):
            raise LabelwarpError(
                f"Expected uint8 images of shape (n, {self.size}, {self.size}, 3), not {images.dtype} "
                f"{images.shape}. `predict` takes images of any size."
            )
        batches = [
            self._file.outputs({"images": images[at : at + BATCH]}, ["probabilities"])[0]
            for at in range(0, len(images), BATCH)
        ]
        return np.concatenate([np.empty((0, len(self.classes)), np.float32), *batches])

    def features(self, images: Sequence[Source]) -> np.ndarray:
        """(n, d): what the file's encoder makes of the images."""
        return self._stacked(images, "features")

    def predict(
        self,
        paths: Pictures | DataFrame,
        top_k: int = 3,
        confidence: float | None = None,
        *,
        least_risk: bool = False,
        all_probabilities: bool = False,
    ) -> list[Prediction]:
        """Classify images. One error lists all the damaged ones.

        Args:
            paths: Files, folders, PIL images, arrays, or a table or DataFrame of paths.
            top_k: How many classes to list for each image.
            confidence: The probability that an answer needs, in place of `threshold`. Where no class
                reaches it, the answer is a group that does, or else unknown.
            least_risk: Rank the classes by their expected distance in the taxonomy, for milder mistakes.
            all_probabilities: Keep the probability of every class.

        Returns:
            A prediction for each image, in the order given.
        """
        images = images_in(paths)
        found = predictions(self._file, images, top_k, confidence, least_risk, all_probabilities)
        return refuse_damaged(with_progress("Classifying", found, len(images)))

    def predict_frame(
        self,
        images: Pictures | DataFrame,
        top_k: int = 3,
        confidence: float | None = None,
        *,
        least_risk: bool = False,
        all_probabilities: bool = False,
        path_column: str | None = None,
        image_folder: Location | None = None,
        skip_damaged: bool = False,
    ) -> DataFrame:
        """Classify images into a table with the columns of `predict --csv`.

        A DataFrame keeps its index and its columns. Where it has a `label`, ours is `predicted_label`, and
        so for the other names.

        Args:
            images: As for `predict`.
            top_k: Likewise.
            confidence: Likewise.
            least_risk: Likewise.
            all_probabilities: Add a column `p_NAME` for each class.
            path_column: The column that names the images, by name or number.
            image_folder: Where a table's paths start.
            skip_damaged: Leave the rows of damaged images without an answer, in place of an error.

        Returns:
            A new DataFrame, with a row for each image.
        """
        from labelwarp.model_file.frames import prediction_frame

        sources = images_in(images, ReadOptions(path_column=path_column, image_folder=image_folder))
        outcomes = predictions(self._file, sources, top_k, confidence, least_risk, all_probabilities)
        found = list(with_progress("Classifying", outcomes, len(sources)))
        names = self.columns(top_k, all_probabilities)
        return prediction_frame(found if skip_damaged else refuse_damaged(found), names, images)

    def columns(self, top_k: int, all_probabilities: bool) -> list[str]:
        """Name the columns of a table of its predictions."""
        every = self.classes if all_probabilities else ()
        return columns(
            min(top_k, len(self.classes)),
            every,
            ["anomaly"] * (self.normal is not None) + ["labels"] * self.multi_label,
        )

    def sort_into(
        self,
        images: Pictures | DataFrame,
        folder: Location,
        confidence: float | None = None,
        *,
        link: bool = False,
    ) -> dict[Path, Path]:
        """Copy photos into a folder for each answer. One error lists the damaged ones, after the rest.

        Args:
            images: As for `predict`.
            folder: Where the answers' folders go. Nothing in it is overwritten.
            confidence: As for `predict`.
            link: Make symbolic links in place of copies.

        Returns:
            Each photo's new path, by its old one.
        """
        return self._placed(self.sorter(images_in(images), images, Path(folder), link), confidence)

    def explain(self, images: Pictures | DataFrame, folder: Location) -> dict[Path, Path]:
        """Draw the map of evidence over each photo. Only a model that looks at places has one.

        Args:
            images: As for `predict`.
            folder: Where the pictures go, each as `NAME.evidence.jpg`.

        Returns:
            Each picture's path, by that of its photo.
        """
        return self._placed(self.explainer(images_in(images), images, Path(folder)), None)

    def sorter(self, images: Sequence[Source], given: object, folder: Path, link: bool) -> Sorter:
        from labelwarp.model_file.sorting import Sorter

        return Sorter(folder, images, given, [*self.classes, *self.groups], link)

    def explainer(self, images: Sequence[Source], given: object, folder: Path) -> Explainer:
        from labelwarp.model_file.explaining import Explainer

        return Explainer(folder, images, given, self._file)

    def count(self, images: Pictures | DataFrame, *, skip_damaged: bool = False) -> Count:
        """Estimate each class's share of some photos, corrected for the model's mistakes.

        Args:
            images: As for `predict`.
            skip_damaged: Leave out damaged images, in place of an error.

        Returns:
            The shares, each with a 90% range.
        """
        from labelwarp.model_file.counts import count

        return count(self._file, images_in(images), skip_damaged)

    def stream(
        self,
        paths: Pictures | DataFrame,
        top_k: int = 3,
        confidence: float | None = None,
        *,
        least_risk: bool = False,
        all_probabilities: bool = False,
    ) -> Iterator[Prediction | Damaged]:
        """Classify images lazily, a batch at a time.

        Args:
            paths: As for `predict`.
            top_k: Likewise.
            confidence: Likewise.
            least_risk: Likewise.
            all_probabilities: Likewise.

        Returns:
            An iterator with a `Prediction` for each image, or a `Damaged` for one that cannot be read.
        """
        return predictions(self._file, images_in(paths), top_k, confidence, least_risk, all_probabilities)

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
            The accuracies, the confusions and the share of false answers. It prints as a table.
        """
        from labelwarp.model_file.labelled import examination
        from labelwarp.model_file.scores import ReadableEvaluation
        from labelwarp.readers.notes import log_notes

        rule = rule_for(self._file, confidence)
        reading = replace(ReadOptions(**options), multi_label=self.multi_label)
        dataset = self._read(images, labels, reading, self.classes)
        exam = examination(dataset, self._fitted_on, self.normal)
        log_notes(exam.notes)
        given = {"white": options.get("bit_depth") and dataset.white, "channels": dataset.channels}
        found = scored(self._file, rule, exam.images, exam.truth, **given)
        return ReadableEvaluation(**vars(replace(found, notes=tuple(exam.notes))))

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
        if self.normal is not None or self.multi_label:
            kind = "several labels an image" if self.multi_label else "a normal class"
            raise LabelwarpError(f"A model with {kind} takes no support. Fit again with the new photos.")
        # Imported here: plain prediction needs neither onnx nor SciPy, and starts sooner without them.
        import onnx

        from labelwarp.model_file import support, version1
        from labelwarp.model_file.labelled import support_images

        # Version 1 takes labels as they are spelt, and any node as a class.
        known = () if self._file.is_version_1 else self.classes
        images, labels = support_images(self._read(folder, None, ReadOptions(), known))
        model = onnx.load_model_from_string(self._file.content)
        read = [each.name for each in model.graph.output if each.name in ("features", metadata.DETAILS)]
        features = self._stacked(images, *read)
        about = {"fitted_on": " ".join(sorted({*self._fitted_on, *map(fingerprint, images)}))}
        joins = add if add or replace else None
        if not self.classes:
            model = support.fit_on(model, features, labels, about)
        elif self._file.is_version_1:
            model = version1.extend(model, features, labels, joins)
        else:
            model = support.extend(model, features, labels, joins, about)
        return Classifier(sealed(model), self._file.name, self._file.device)

    def save(self, path: Location) -> None:
        """Write the model as one ONNX file, atomically. One that `fit` made writes its report beside it.

        Args:
            path: The file's name. Only an earlier model is ever overwritten.
        """
        save_model(Path(path), self._file.content, self._report)

    def _placed(self, writer: Sorter | Explainer, confidence: float | None) -> dict[Path, Path]:
        outcomes = predictions(self._file, writer.files, 1, confidence)
        found = with_progress("Classifying", outcomes, len(writer.files))
        placed = (each if isinstance(each, Damaged) else (each.image, writer.place(each)) for each in found)
        return dict(refuse_damaged(placed))

    def _read(
        self, images: Pictures | DataFrame, labels: Labels, options: ReadOptions, known: tuple[str, ...]
    ) -> Dataset:
        from labelwarp.model_file.labelled import stored_classes
        from labelwarp.readers.dataset import read_labelled, without_damaged

        classes = stored_classes(known, self._file.properties)
        return without_damaged(
            read_labelled(images, labels, classes=classes, options=options), skip=options.skip_damaged
        )

    def _stacked(self, images: Sequence[Source], *outputs: str) -> np.ndarray:
        rows = with_progress("Running the model", self._file.run(images, outputs), len(images))
        return np.array([np.concatenate(row) for row in refuse_damaged(rows)], np.float32)

    @property
    def _fitted_on(self) -> list[str]:
        return str(self._fit.get("fitted_on", "")).split()
