"""The few choices of the main job, checked before anything is embedded."""

from collections.abc import Sequence
from dataclasses import dataclass

from labelwarp.encoders.catalogue import Encoder, find_encoders, require_exportable
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.dataset import Embedded, embed_dataset
from labelwarp.encoders.student import as_student
from labelwarp.errors import LabelwarpError
from labelwarp.fitting.assessment import require_error_rate
from labelwarp.fitting.choice import require_warp
from labelwarp.fitting.training import Warp
from labelwarp.readers.dataset import Dataset
from labelwarp.readers.notes import log_notes
from labelwarp.readers.options import Location


@dataclass(frozen=True)
class FitOptions:
    encoders: Location | Sequence[Location] | None = None
    warp: str = "auto"
    max_error: float | None = None
    use_names: bool = True
    seed: int = 0
    device: str = "auto"
    precision: str = "auto"
    small: bool = False

    def __post_init__(self) -> None:
        require_warp(self.warp)
        Compute(self.device, self.precision)
        if not isinstance(self.seed, int) or self.seed < 0:
            raise LabelwarpError(f"The seed is {self.seed!r}; it must be a whole number, 0 or more.")

    @property
    def forced_warp(self) -> Warp | None:
        return require_warp(self.warp)

    @property
    def compute(self) -> Compute:
        return Compute(self.device, self.precision)

    def for_embedding(self, dataset: Dataset) -> tuple[tuple[Encoder, ...], Compute]:
        """Show what was understood, and refuse what these images cannot give."""
        log_notes(list(dataset.notes))
        labels = [
            label
            for label, part in zip(dataset.labels, dataset.parts, strict=True)
            if label and part != "test"
        ]
        require_error_rate(self.max_error, sum(len(dataset.classes.members(label)) == 1 for label in labels))
        encoders = find_encoders(self.encoders)
        require_exportable(encoders)
        if not labels and not (
            any(encoder.reads_text for encoder in encoders) and (self.use_names or dataset.descriptions)
        ):
            raise LabelwarpError(
                "No image outside the test split has a label, so only the class names could tell the classes "
                "apart, and they are not read. Label some images, or use an encoder with a text tower."
            )
        return encoders, self.compute

    def embed(
        self, dataset: Dataset, encoders: tuple[Encoder, ...], compute: Compute, *, skip_damaged: bool
    ) -> Embedded:
        embedded = embed_dataset(
            dataset, encoders, compute, use_names=self.use_names, skip_damaged=skip_damaged
        )
        return as_student(embedded, compute, self.seed) if self.small else embedded
