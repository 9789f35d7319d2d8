"""Image classifiers from very few labels, using what is known about the labels."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelwarp.errors import LabelwarpError
    from labelwarp.images.decode import Damaged
    from labelwarp.model_file import Classifier, Guess, Prediction
    from labelwarp.research.losses import FrequencyConstraint
    from labelwarp.taxonomy import Taxonomy, TaxonomyPrior
    from labelwarp.warp import WarpLayer

# ONNX Runtime reads this once, when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Classifier",
    "Damaged",
    "FrequencyConstraint",
    "Guess",
    "LabelwarpError",
    "Prediction",
    "Taxonomy",
    "TaxonomyPrior",
    "WarpLayer",
]

# Imported on first use, so that prediction never loads torch.
_HOMES = {
    "Classifier": "model_file",
    "Damaged": "images.decode",
    "FrequencyConstraint": "research.losses",
    "Guess": "model_file",
    "Prediction": "model_file",
    "LabelwarpError": "errors",
    "Taxonomy": "taxonomy",
    "TaxonomyPrior": "taxonomy",
    "WarpLayer": "warp",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'labelwarp' has no attribute {name!r}")
    return getattr(import_module(f"labelwarp.{_HOMES[name]}"), name)
