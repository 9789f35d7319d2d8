"""A model file's bytes and metadata, and its outputs for images."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from onnxruntime import InferenceSession

from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import Damaged, Preprocessing, Source, decode_each
from labelwarp.model_file import metadata
from labelwarp.model_file.checksum import KEY, require_intact
from labelwarp.model_file.runtime import UnreadableModelError, open_session
from labelwarp.readers.options import Location

T = TypeVar("T")
Rows = tuple[np.ndarray, ...]

BATCH = 32


def read_model(path: Location) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise LabelwarpError(
            f"Cannot read the model {path}: {error.strerror}. Give the path of a classifier.onnx."
        ) from None


def with_progress(title: str, outcomes: Iterable[T], count: int) -> Iterable[T]:
    """Show the progress of more than one batch. A single photo does not wait for tqdm to load."""
    if count <= BATCH:
        return outcomes
    from labelwarp.progress import progress_bar

    return progress_bar(title, outcomes, count, delay=2)


class ModelFile:
    """One of our ONNX files. One that was just built brings its `properties`, and is opened only to run."""

    def __init__(
        self, content: bytes, name: str, device: str = "auto", properties: Mapping[str, str] | None = None
    ) -> None:
        self.content, self.name, self.device = content, name, device
        self.properties = self._stored_properties() if properties is None else properties
        self.description = metadata.read_description(self.properties, name)
        if properties is None:
            require_intact(content, self.properties, name)
        self.is_unchanged = properties is not None or KEY in self.properties

    @property
    def preprocessing(self) -> Preprocessing:
        return metadata.preprocessing_of(self.description)

    @property
    def is_version_1(self) -> bool:
        return bool(self.description["format_version"] == 1)

    @cached_property
    def session(self) -> InferenceSession:
        return open_session(self.content, self.device)

    def run(
        self, images: Sequence[Source], outputs: Sequence[str], recipe: Preprocessing | None = None
    ) -> Iterator[Rows | Damaged]:
        """Yield each image's rows of the `outputs`. A `recipe` replaces the file's preprocessing."""
        decoded = decode_each(images, recipe or self.preprocessing)
        while batch := list(islice(decoded, BATCH)):
            sound = [image for image in batch if not isinstance(image, Damaged)]
            rows = zip(*(self.outputs({"images": np.stack(sound)}, outputs) if sound else []), strict=True)
            yield from (image if isinstance(image, Damaged) else next(rows) for image in batch)

    def outputs(self, inputs: Mapping[str, np.ndarray], names: Sequence[str]) -> list[np.ndarray]:
        """Run one batch."""
        arrays: list[np.ndarray] = self.session.run(list(names), inputs)
        if not all(np.isfinite(array).all() for array in arrays):
            raise LabelwarpError(f"{self.name} is damaged: it gives NaN. Copy or export it again.")
        return arrays

    def _stored_properties(self) -> Mapping[str, str]:
        try:
            return self.session.get_modelmeta().custom_metadata_map
        except (UnreadableModelError, UnicodeDecodeError) as error:
            raise LabelwarpError(
                f"{self.name} is not an ONNX model that runs here. Copy or export it again. "
                f"({error.__cause__ or error})"
            ) from None
