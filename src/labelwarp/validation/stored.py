"""A `Fitted` as one safetensors file, so that later stages need not cross-validate again.

Arrays become tensors, and the records around them JSON. Only our own records are built again: no pickle.
"""

import json
import zlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import save

from labelwarp.errors import LabelwarpError
from labelwarp.files import METADATA_KEY, read_tensors, write_bytes
from labelwarp.heads import HEADS
from labelwarp.heads.base import Estimator, Head
from labelwarp.heads.data import ABLATIONS, TrainingData
from labelwarp.heads.prototype.metric import Metric
from labelwarp.taxonomy.label_relations import LabelRelations
from labelwarp.validation.cross_validation import OutOfFold
from labelwarp.validation.folds import Folds
from labelwarp.validation.selection import Difference, Fitted

FORMAT_VERSION = 2  # version 1 held only a record of the fit, to check a second one against
_MOST_DRIFT = 0.05  # of the mean feature and of the scales: another processor rounds differently


class Recipe(NamedTuple):
    """How features were made. Their mean cannot show that, since the details are centred."""

    revisions: list[str]  # of the encoders, which a second tuning may change
    scales: np.ndarray  # (d,)


def save_arrays(path: Path, tensors: dict[str, np.ndarray], description: dict[str, Any]) -> None:
    """Write arrays and a JSON description, with the format's version."""
    metadata = json.dumps({"format_version": FORMAT_VERSION, "description": description}, default=float)
    write_bytes(
        path, save({name: np.ascontiguousarray(tensors[name]) for name in tensors}, {METADATA_KEY: metadata})
    )


def load_arrays(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Read what `save_arrays` wrote."""
    tensors, metadata = read_tensors(path, "numpy", FORMAT_VERSION)
    return tensors, metadata["description"]


def save_fitted(path: Path, fitted: Fitted, data: TrainingData, recipe: Recipe, **about: Any) -> None:
    """Write all of `fitted` but the `data` that it was given. `about` is further JSON for the description."""
    tensors = {"mean feature": data.features.mean(axis=0), "scales": recipe.scales}
    parts = {each.name: getattr(fitted, each.name) for each in fields(fitted)}
    del parts["data"], parts["given"]
    parts["out_of_fold"] = fitted.out_of_fold and fitted.candidates.index(fitted.out_of_fold)
    stored = _packed(parts, tensors)
    save_arrays(
        path, tensors, {**about, "revisions": recipe.revisions, "labels": _checksum(data), "fitted": stored}
    )


def load_fitted(path: Path, data: TrainingData, recipe: Recipe) -> Fitted:
    """Read a fit of `data`. Other labels, classes or features than it was given are refused."""
    tensors, description = load_arrays(path)
    if not (
        description.get("labels") == _checksum(data)
        and description.get("revisions") == recipe.revisions
        and _is_near(data.features.mean(axis=0), tensors["mean feature"])
        and _is_near(np.log(recipe.scales), np.log(tensors["scales"]))
    ):
        raise LabelwarpError(f"The images no longer give the fit in {path}. Run `dvc repro --force`.")
    try:
        parts = _unpacked(description["fitted"], tensors, {kind.__name__: kind for kind in _records()})
        chosen, given = parts.pop("out_of_fold"), data
        for name in parts["dropped"]:
            data = ABLATIONS[name].remove(data)
        return Fitted(
            data, given, out_of_fold=None if chosen is None else parts["candidates"][chosen], **parts
        )
    except (LookupError, TypeError, ValueError) as error:
        raise LabelwarpError(f"{path} is damaged ({error!r}). Delete it and rerun.") from None


def _is_near(found: np.ndarray, stored: np.ndarray) -> bool:
    distance = np.linalg.norm(found - stored) if found.shape == stored.shape else np.inf
    return bool(distance <= _MOST_DRIFT * np.linalg.norm(found))


def _checksum(data: TrainingData) -> int:
    """Of the labels alone: on another processor, another photo of the pool may be a stranger."""
    labels = data.labels.clip(-1) if data.tags is None else data.tags
    return zlib.crc32(labels.astype("<i8").tobytes(), zlib.crc32(json.dumps(data.classes.names).encode()))


def _records() -> Iterator[type]:
    """The types that a file may name: every head's, and the settings inside its estimator."""
    waiting: list[type] = [
        Head,
        Estimator,
        Metric,
        *map(resolve_name, HEADS),
        Folds,
        OutOfFold,
        Difference,
        LabelRelations,
    ]
    while waiting:
        yield (kind := waiting.pop())
        waiting += kind.__subclasses__()
        waiting += [type(value) for value in vars(kind).values() if is_dataclass(value)]


def _packed(value: Any, tensors: dict[str, np.ndarray]) -> Any:
    """`value` as JSON, with its arrays moved into `tensors`."""
    if isinstance(value, np.ndarray):
        tensors[name := str(len(tensors))] = value
        return {"array": name}
    if is_dataclass(value) or isinstance(value, Difference):
        names = [each.name for each in fields(value)] if is_dataclass(value) else value._fields
        return {
            "record": type(value).__name__,
            **_packed({name: getattr(value, name) for name in names}, tensors),
        }
    if isinstance(value, dict):
        return {"fields": {name: _packed(each, tensors) for name, each in value.items()}}
    return [_packed(each, tensors) for each in value] if isinstance(value, tuple) else value


def _unpacked(value: Any, tensors: dict[str, np.ndarray], records: dict[str, type]) -> Any:
    if isinstance(value, list):
        return tuple(_unpacked(each, tensors, records) for each in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return tensors[value["array"]]
    found = {name: _unpacked(each, tensors, records) for name, each in value["fields"].items()}
    return records[value["record"]](**found) if "record" in value else found
