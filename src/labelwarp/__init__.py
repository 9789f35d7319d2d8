"""Image classifiers from very few labels, using what is known about the labels."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelwarp.advice.api import Discovery, Doubt, Suggestion, discover, doubts, suggest
    from labelwarp.demo.page import write_demo
    from labelwarp.encoders.features import embed
    from labelwarp.errors import LabelwarpError
    from labelwarp.images.decode import Damaged
    from labelwarp.main_job import fit
    from labelwarp.model_file import Classifier, Guess, Prediction
    from labelwarp.model_file.counts import Count
    from labelwarp.research.losses import FrequencyConstraint
    from labelwarp.taxonomy import Taxonomy, TaxonomyPrior
    from labelwarp.validation.evaluation import Evaluation
    from labelwarp.warp import WarpLayer
    from labelwarp.warp_classifier import WarpClassifier

# ONNX Runtime reads this once, when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Classifier",
    "Count",
    "Damaged",
    "Discovery",
    "Doubt",
    "Evaluation",
    "FrequencyConstraint",
    "Guess",
    "LabelwarpError",
    "Prediction",
    "Suggestion",
    "Taxonomy",
    "TaxonomyPrior",
    "WarpClassifier",
    "WarpLayer",
    "discover",
    "doubts",
    "embed",
    "fit",
    "suggest",
    "write_demo",
]

# Imported on first use, so that prediction never loads torch.
_HOMES = {
    "Classifier": "model_file",
    "Count": "model_file.counts",
    "Damaged": "images.decode",
    "Discovery": "advice.api",
    "Doubt": "advice.api",
    "Evaluation": "validation.evaluation",
    "FrequencyConstraint": "research.losses",
    "Guess": "model_file",
    "Prediction": "model_file",
    "LabelwarpError": "errors",
    "Suggestion": "advice.api",
    "Taxonomy": "taxonomy",
    "TaxonomyPrior": "taxonomy",
    "WarpClassifier": "warp_classifier",
    "WarpLayer": "warp",
    "discover": "advice.api",
    "doubts": "advice.api",
    "embed": "encoders.features",
    "fit": "main_job",
    "suggest": "advice.api",
    "write_demo": "demo.page",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'labelwarp' has no attribute {name!r}")
    return getattr(import_module(f"labelwarp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
