"""What our ONNX files say about themselves: one JSON object under the metadata key `labelwarp`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from labelwarp.errors import LabelwarpError, require_known_version
from labelwarp.images import PREPROCESSING

if TYPE_CHECKING:
    import onnx

__all__ = ["describe_encoder", "properties_of", "read_description", "set_property", "write_description"]

FORMAT_VERSION = 1
DESCRIPTION_KEY = "labelwarp"
_FIELDS = {
    "encoder": {"size", "preprocessing"},
    "classifier": {"size", "preprocessing", "classes", "groups", "unlike_below"},
}


def describe_encoder(model: onnx.ModelProto, *, extra: Mapping[str, Any]) -> None:
    """Mark `model` as an encoder of ours. `extra` is stored under that name, and classifiers inherit it."""
    size = model.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    write_description(
        model, {"kind": "encoder", "size": size, "preprocessing": PREPROCESSING, "extra": dict(extra)}
    )


def write_description(model: onnx.ModelProto, description: Mapping[str, Any]) -> None:
    set_property(model, DESCRIPTION_KEY, {**description, "format_version": FORMAT_VERSION})


def read_description(properties: Mapping[str, str], name: str) -> dict[str, Any]:
    """The description among the metadata of the file `name`, which must be ours and not newer than us."""
    try:
        description = json.loads(properties[DESCRIPTION_KEY])
        version = description["format_version"]
    except (KeyError, TypeError, ValueError):
        raise LabelwarpError(
            f"{name} has no labelwarp metadata. Use the pipeline's classifier.onnx or encoder.onnx."
        ) from None
    require_known_version(version, FORMAT_VERSION, name)
    fields = _FIELDS.get(str(description.get("kind")))
    if (
        fields is None
        or not fields <= description.keys()
        or not isinstance(description["preprocessing"], dict)
    ):
        raise LabelwarpError(f"The labelwarp metadata of {name} is incomplete. Export the model again.")
    recipe = description["preprocessing"].get("version")
    require_known_version(recipe, PREPROCESSING["version"], f"The preprocessing of {name}")
    return dict(description)


def properties_of(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def set_property(model: onnx.ModelProto, key: str, content: Any) -> None:
    """Store `content` as JSON under `key`, replacing what was there."""
    entry = next((entry for entry in model.metadata_props if entry.key == key), None)
    if entry is None:
        entry = model.metadata_props.add(key=key)
    entry.value = json.dumps(content, allow_nan=False)
