"""The main job's steps, as the stages make them.

Features lie in the user's cache, so each stage embeds again at no cost. A fit is stored once, and loaded.
"""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labelwarp.encoders.digests import content_digests
from labelwarp.errors import LabelwarpError
from labelwarp.files import write_json
from labelwarp.fit_options import FitOptions
from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.project.arguments import choices_of, knowledge_of, reading_of
from labelwarp.project.inputs import is_empty
from labelwarp.project.layout import CURVES, MODELS, SPLIT
from labelwarp.readers.dataset import Dataset, read_dataset
from labelwarp.research.settings import Settings
from labelwarp.steps.embedding import Embedded, PrecisionCheck, check_dataset, embed_dataset
from labelwarp.steps.precision import check_precision, too_coarse, with_checks
from labelwarp.steps.tuning import tune
from labelwarp.validation.assessment import Assessment, assess
from labelwarp.validation.selection import Fitted, fit_head
from labelwarp.validation.stored import load_arrays, load_fitted, save_arrays, save_fitted

_BASELINE, _CONTROL, _FINETUNED = (
    MODELS / f"{name}.safetensors" for name in ("baseline", "control", "finetuned")
)


def read(settings: Settings) -> Dataset:
    if is_empty(Path(settings.data.path)):
        raise LabelwarpError(
            f"classify needs your images, and {settings.data.path} is empty. Set data.path in params.yaml."
        )
    return read_dataset(Path(settings.data.path), **knowledge_of(settings), options=reading_of(settings))


def manifest_of(dataset: Dataset) -> dict[str, Any]:
    """The fingerprint covers all that a fit reads, and no path."""
    columns = (dataset.labels, dataset.parts, dataset.groups, dataset.picked, dataset.white)
    known = (dataset.classes.taxonomy.to_dict(), dataset.descriptions, dataset.frequencies)
    hashed = hashlib.sha256(json.dumps([columns, known], default=np.ndarray.tolist).encode())
    hashed.update(b"".join(content_digests(dataset.images)))
    return {
        "fingerprint": hashed.hexdigest(),
        "images": len(dataset.images),
        "complete": True,
        "classes": dataset.classes.names,
    }


def save_split(dataset: Dataset) -> None:
    """The user's own parts. Cross-validation divides the rest again, by groups that only features show."""
    tested = np.array([part == "test" for part in dataset.parts])
    labelled = np.array([label is not None for label in dataset.labels])
    masks = {"labelled": labelled & ~tested, "unlabelled": ~labelled & ~tested, "test": tested}
    save_arrays(SPLIT, {name: np.flatnonzero(mask) for name, mask in masks.items()}, {})


def embed(settings: Settings, dataset: Dataset, precision: str | None = None) -> Embedded:
    """Embed and tune, in `precision` if an earlier stage has settled it."""
    options = FitOptions(**choices_of(settings))
    check_dataset(dataset, options)
    chosen = replace(options, precision=precision or options.precision)
    embedded = tune(embed_dataset(dataset, chosen, settings.data.skip_damaged), chosen)
    return replace(embedded, file_precision=options.compute.of_file)


def save_baseline(embedded: Embedded) -> None:
    """What was embedded, and by what."""
    digests = np.frombuffer(b"".join(embedded.digests), np.uint8).reshape(len(embedded.digests), -1)
    encoders = [{"name": encoder.name, "revision": encoder.revision} for encoder in embedded.encoders]
    description = {"encoders": encoders, "precision": embedded.precision}
    save_arrays(_BASELINE, {"digests": digests, "scales": embedded.scales}, description)
    write_json(CURVES / "baseline.json", [])


def fit_control(settings: Settings) -> None:
    """Fit without the warp, and store the result."""
    embedded = embed(settings, read(settings), load_arrays(_BASELINE)[1]["precision"])
    _save_fit(_CONTROL, fit_head(embedded.data, "none", seed=settings.seed, compare=False), embedded)


def fit_and_save(settings: Settings) -> None:
    """Fit as `labelwarp fit` does, and store the result."""
    dataset = read(settings)
    embedded = embed(settings, dataset, load_arrays(_BASELINE)[1]["precision"])
    fitted = _fit(settings, embedded)
    checks = check_precision(embedded, fitted, settings.device)
    if too_coarse(embedded, checks):
        embedded = embed(settings, dataset, "float32")
        fitted = _fit(settings, embedded)
    _save_fit(_FINETUNED, fitted, with_checks(embedded, checks))


def control_settings(embedded: Embedded) -> PrototypeEstimator:
    if "fitted" not in load_arrays(_CONTROL)[1]:  # format version 1
        estimator = fit_head(embedded.data, "none", compare=False).estimator
    else:
        estimator = load_fitted(_CONTROL, embedded.data, check_features=False).estimator
    assert isinstance(estimator, PrototypeEstimator)
    return estimator


def load_fit(settings: Settings) -> tuple[Embedded, Fitted, Assessment]:
    """Load the stored fit. A file of format version 1 holds too little, so its fit is made again."""
    stored = load_arrays(_FINETUNED)[1]
    precisions = stored["precisions"]
    embedded = replace(
        embed(settings, read(settings), precisions["features"]),
        file_precision=precisions["file"],
        checks=tuple(PrecisionCheck(*check) for check in precisions["checks"]),
    )
    fitted = load_fitted(_FINETUNED, embedded.data) if "fitted" in stored else _fit(settings, embedded)
    return embedded, fitted, assess(fitted, embedded.test_labels, settings.classify.max_error, embedded.drift)


def _fit(settings: Settings, embedded: Embedded) -> Fitted:
    return fit_head(embedded.data, FitOptions(**choices_of(settings)).warp, seed=settings.seed)


def _save_fit(path: Path, fitted: Fitted, embedded: Embedded) -> None:
    precisions = {"features": embedded.precision, "file": embedded.file_precision, "checks": embedded.checks}
    save_fitted(path, fitted, embedded.data, precisions=precisions)
    held_out, folds = fitted.out_of_fold, fitted.folds
    scores = [100 * float(folds.weights @ held_out.right)] if held_out and folds and folds.informative else []
    write_json(CURVES / f"{path.stem}.json", [{"step": 0, "validation": round(score, 2)} for score in scores])
