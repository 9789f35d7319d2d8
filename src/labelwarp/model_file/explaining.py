"""Writing photos with their maps of evidence."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from labelwarp.errors import LabelwarpError
from labelwarp.files import atomic_path
from labelwarp.images.decode import Source, preview
from labelwarp.images.overlay import with_evidence
from labelwarp.model_file.predictions import Prediction
from labelwarp.model_file.running import ModelFile
from labelwarp.model_file.sorting import Mirror

_SIDE = 1024


class Explainer(Mirror):
    """Puts a photo's picture at FOLDER/its path.evidence.jpg, which is a name that no photo has."""

    def __init__(self, folder: Path, images: Sequence[Source], given: object, file: ModelFile) -> None:
        if not file.description.get("evidence"):
            raise LabelwarpError(
                f"{file.name} judges each photo as a whole, so it has no map. Leave out --explain, or fit "
                "with --normal CLASS."
            )
        super().__init__(folder, images, given)
        self._recipe = replace(file.preprocessing, size=_SIDE)

    def place(self, prediction: Prediction) -> Path:
        assert prediction.evidence is not None
        target = Path(f"{self.path_of(prediction.image)}.evidence.jpg")
        with atomic_path(target) as partial:
            with_evidence(preview(prediction.image, self._recipe), prediction.evidence).save(
                partial, quality=90
            )
        return target
