"""The main job's five calls, as the stages make them.

Features lie in the user's cache, and a fit from them takes seconds and repeats exactly. So a stage stores
only a record of its fit, and a later one fits again and checks that it got the same.
"""

import hashlib
import json
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from labelwarp.encoders.compute import Compute
from labelwarp.encoders.dataset import Embedded, Rounding
from labelwarp.encoders.digests import content_digests
from labelwarp.encoders.precision import checked_fit
from labelwarp.errors import LabelwarpError, require_known_version
from labelwarp.files import write_bytes, write_json
from labelwarp.fit_options import FitOptions
from labelwarp.fitting.assessment import Assessment, assess
from labelwarp.fitting.choice import Fitted, fit_head
from labelwarp.fitting.evidence import Evidence
from labelwarp.fitting.training import Settings as FitSettings
from labelwarp.project.arguments import choices_of, knowledge_of, reading_of
from labelwarp.project.inputs import is_empty
from labelwarp.project.layout import CURVES, MODELS, SPLIT
from labelwarp.readers.dataset import Dataset, read_dataset
from labelwarp.research.settings import Settings

FORMAT_VERSION = 1
_KEY = "labelwarp"
_BASELINE = MODELS / "baseline.safetensors"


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
    _save(SPLIT, {name: np.flatnonzero(mask) for name, mask in masks.items()}, {})


def embed(settings: Settings, dataset: Dataset, precision: str | None = None) -> Embedded:
    options = FitOptions(**choices_of(settings))
    encoders, compute = options.for_embedding(replace(dataset, notes=()))  # `download` showed the notes
    chosen = replace(compute, precision=precision or compute.precision)
    embedded = options.embed(dataset, encoders, chosen, skip_damaged=settings.data.skip_damaged)
    return replace(embedded, file_precision=compute.of_file)


def save_baseline(embedded: Embedded) -> None:
    """What was embedded, and by what."""
    digests = np.frombuffer(b"".join(embedded.digests), np.uint8).reshape(len(embedded.digests), -1)
    encoders = [{"name": encoder.name, "revision": encoder.revision} for encoder in embedded.encoders]
    description = {"encoders": encoders, "precision": embedded.precision}
    _save(_BASELINE, {"digests": digests, "scales": embedded.scales}, description)
    write_json(CURVES / "baseline.json", [])


def embedded_again(settings: Settings) -> Embedded:
    """From the cache, which is filled anew where it lacks an image, at the baseline's precision."""
    return embed(settings, read(settings), _load(_BASELINE)[1]["precision"])


def fit_and_save(settings: Settings) -> None:
    dataset, compute = read(settings), Compute(settings.device, _load(_BASELINE)[1]["precision"])
    embedded, fitted = checked_fit(
        lambda chosen: embed(settings, dataset, chosen.precision), partial(_fit, settings), compute
    )
    precisions = {"features": embedded.precision, "file": embedded.file_precision, "checks": embedded.checks}
    save_fit("finetuned", fitted, precisions=precisions)


def fit_control(settings: Settings, embedded: Embedded) -> Fitted:
    return fit_head(embedded.evidence, "none", seed=settings.seed, compare=False)


def save_fit(name: str, fitted: Fitted, **more: Any) -> None:
    tensors = {
        part: getattr(fitted.head, part) for part in ("centre", "means", "linear", "bias", "log_prior")
    }
    description = {"settings": asdict(fitted.settings), "dropped": fitted.dropped, **more}
    _save(MODELS / f"{name}.safetensors", tensors, description)
    trial, folds = fitted.trial, fitted.folds
    scores = [100 * float(folds.weights @ trial.right)] if trial and folds and folds.informative else []
    write_json(CURVES / f"{name}.json", [{"step": 0, "validation": round(score, 2)} for score in scores])


def control_settings() -> FitSettings:
    return FitSettings(**_load(MODELS / "control.safetensors")[1]["settings"])


def fitted_again(settings: Settings) -> tuple[Embedded, Fitted, Assessment]:
    tensors, stored = _load(MODELS / "finetuned.safetensors")
    precisions = stored["precisions"]
    embedded = replace(
        embed(settings, read(settings), precisions["features"]),
        file_precision=precisions["file"],
        checks=tuple(Rounding(*check) for check in precisions["checks"]),
    )
    fitted = _fit(settings, embedded.evidence)
    means = fitted.head.means
    # Another processor rounds differently, but ends near the same means.
    if not (
        fitted.settings.warp == stored["settings"]["warp"]
        and means.shape == tensors["means"].shape
        and np.linalg.norm(means - tensors["means"]) <= 0.05 * np.linalg.norm(means)
    ):
        raise LabelwarpError(
            "The images no longer give the fit in models/finetuned.safetensors. Run `dvc repro --force`."
        )
    return embedded, fitted, assess(fitted, embedded.test_labels, settings.classify.max_error)


def _fit(settings: Settings, evidence: Evidence) -> Fitted:
    options = FitOptions(**choices_of(settings))
    return fit_head(evidence, options.forced_warp, seed=options.seed)


def _save(path: Path, tensors: dict[str, np.ndarray], description: dict[str, Any]) -> None:
    metadata = json.dumps({"format_version": FORMAT_VERSION, "description": description}, default=float)
    write_bytes(path, save({name: np.ascontiguousarray(tensors[name]) for name in tensors}, {_KEY: metadata}))


def _load(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safe_open(path, "numpy") as stored:
            metadata = json.loads((stored.metadata() or {}).get(_KEY, "{}"))
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (SafetensorError, ValueError) as error:
        raise LabelwarpError(f"{path} is damaged ({error}). Delete it and rerun.") from None
    require_known_version(metadata.get("format_version"), FORMAT_VERSION, str(path))
    return tensors, metadata["description"]
