"""What our ONNX files say about themselves: one JSON object under the metadata key `labelwarp`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from labelwarp.errors import LabelwarpError, require_known_version
from labelwarp.images import PREPROCESSING

if TYPE_CHECKING:
    import onnx

    from labelwarp.taxonomy import Taxonomy

FORMAT_VERSION = 1
DESCRIPTION_KEY = "labelwarp"
# A key of its own, which plain prediction does not have to parse.
_TAXONOMY_KEY = "labelwarp.taxonomy"
_FIELDS = {
    "encoder": {"size", "preprocessing"},
    "classifier": {"size", "preprocessing", "classes", "groups", "unlike_below"},
}


def describe_encoder(model: onnx.ModelProto) -> None:
    """Mark `model` as an encoder of ours."""
    size = model.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    write_description(model, {"kind": "encoder", "size": size, "preprocessing": PREPROCESSING})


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


def write_taxonomy(model: onnx.ModelProto, taxonomy: Taxonomy | None, nodes: Sequence[str | None]) -> None:
    """`nodes` gives each class's place, if it has one."""
    set_property(
        model, _TAXONOMY_KEY, {"taxonomy": None if taxonomy is None else taxonomy.to_dict(), "nodes": nodes}
    )


def read_taxonomy(properties: Mapping[str, str]) -> tuple[Taxonomy | None, tuple[str | None, ...]]:
    from labelwarp.taxonomy import Taxonomy

    if _TAXONOMY_KEY not in properties:
        raise LabelwarpError("The classifier has lost the taxonomy in its metadata. Use the original file.")
    stored = json.loads(properties[_TAXONOMY_KEY])
    return None if stored["taxonomy"] is None else Taxonomy.from_dict(stored["taxonomy"]), tuple(
        stored["nodes"]
    )


def properties_of(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def set_property(model: onnx.ModelProto, key: str, content: Any) -> None:
    """Store `content` as JSON under `key`, replacing what was there."""
    entry = next((entry for entry in model.metadata_props if entry.key == key), None)
    if entry is None:
        entry = model.metadata_props.add(key=key)
    entry.value = json.dumps(content, allow_nan=False)
