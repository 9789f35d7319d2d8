"""What our ONNX files say about themselves: one JSON object under the metadata key `labelwarp`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from labelwarp.errors import LabelwarpError, require_known_version
from labelwarp.images.decode import Preprocessing, describe_preprocessing
from labelwarp.taxonomy.label_relations import LabelRelations
from labelwarp.validation.decision import DEFAULT_THRESHOLD, DecisionRule, LabelRule

if TYPE_CHECKING:
    import onnx

    from labelwarp.taxonomy import Taxonomy

FORMAT_VERSION, OPSET = 3, 20
DETAILS = "details"  # an output that only some files have
DESCRIPTION_KEY = "labelwarp"
CONFUSION_KEY = "labelwarp.confusion"
# A key of its own, which plain prediction does not have to parse.
_TAXONOMY_KEY = "labelwarp.taxonomy"
_FIELDS = {
    "encoder": {"size", "preprocessing"},
    "classifier": {"size", "preprocessing", "classes", "groups", "unlike_below"},
}


def describe_encoder(
    model: onnx.ModelProto, preprocessing: Preprocessing | None = None, **about: Any
) -> None:
    """Mark `model` as an encoder of ours. By default it takes the central square, as the papers' tasks do."""
    size = model.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    recipe = describe_preprocessing(preprocessing or Preprocessing(size, version=1))
    description = {"kind": "encoder", "size": size, "preprocessing": recipe, **about}
    if "encoders" in about:
        # The cache's version rises whenever an encoder's features change, as with another way of quantising.
        from labelwarp.encoders import cache

        description["features_version"] = cache.FORMAT_VERSION
    set_property(model, DESCRIPTION_KEY, description | {"format_version": FORMAT_VERSION})


def describe_classifier(model: onnx.ModelProto, rule: DecisionRule, about: Mapping[str, Any]) -> None:
    """Extend an encoder's description. `about` replaces what an earlier fit said of itself."""
    description = read_description(properties_of(model), "The encoder") | {
        "format_version": FORMAT_VERSION,
        "kind": "classifier",
        "classes": rule.classes,
        "groups": {name: [*map(int, members)] for name, members in rule.groups.items()},
        "answers": rule.answers,
        "threshold": rule.threshold,
        "unlike_below": rule.ood_threshold,
        "catches": dict(rule.catches),
        "normal": rule.normal,
        "evidence": any(output.name == "evidence" for output in model.graph.output),
        "fit": dict(about),
    }
    if isinstance(rule, LabelRule):
        description |= {"thresholds": rule.thresholds.tolist(), "relations": rule.relations.pairs()}
    set_property(model, DESCRIPTION_KEY, description)


def read_description(properties: Mapping[str, str], name: str) -> dict[str, Any]:
    """The description among the metadata of the file `name`, which must be ours and not newer than us."""
    try:
        description = json.loads(properties[DESCRIPTION_KEY])
        version = description["format_version"]
    except (KeyError, TypeError, ValueError):
        raise LabelwarpError(
            f"{name} has no labelwarp metadata. Use a file that `labelwarp fit` or the pipeline wrote."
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
    require_known_version(recipe, Preprocessing.version, f"The preprocessing of {name}")
    return dict(description)


def preprocessing_of(description: Mapping[str, Any]) -> Preprocessing:
    recipe = description["preprocessing"]
    channels = tuple(recipe.get("channels") or ()) or None
    return Preprocessing(description["size"], recipe["version"], recipe.get("white"), channels)


def rule_of(description: Mapping[str, Any]) -> DecisionRule:
    """Read the decision rule. An encoder's has no classes, and files of version 1 state no threshold."""
    if "thresholds" in description:
        classes, thresholds = tuple(description["classes"]), np.array(description["thresholds"], np.float32)
        relations = LabelRelations.from_pairs(len(classes), **description["relations"])
        return LabelRule(
            classes, {}, catches=description["catches"], thresholds=thresholds, relations=relations
        )
    return DecisionRule(
        tuple(description.get("classes", ())),
        description.get("groups", {}),
        description.get("threshold", DEFAULT_THRESHOLD),
        description.get("unlike_below"),
        description.get("catches", {}),
        description.get("normal"),
    )


def write_taxonomy(model: onnx.ModelProto, taxonomy: Taxonomy | None, nodes: Sequence[str | None]) -> None:
    """Store the taxonomy. `nodes` gives each class's place, if it has one."""
    set_property(
        model, _TAXONOMY_KEY, {"taxonomy": None if taxonomy is None else taxonomy.to_dict(), "nodes": nodes}
    )


def read_taxonomy(properties: Mapping[str, str]) -> tuple[Taxonomy | None, tuple[str | None, ...]]:
    from labelwarp.taxonomy import Taxonomy

    stored = read_property(properties, _TAXONOMY_KEY)
    taxonomy = None if stored["taxonomy"] is None else Taxonomy.from_dict(stored["taxonomy"])
    return taxonomy, tuple(stored["nodes"])


def properties_of(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def read_property(properties: Mapping[str, str], key: str) -> Any:
    if key not in properties:
        raise LabelwarpError(f"The classifier has lost {key} from its metadata. Use the original file.")
    return json.loads(properties[key])


def set_property(model: onnx.ModelProto, key: str, content: Any) -> None:
    """Store `content` as JSON under `key`, replacing what was there."""
    entry = next((entry for entry in model.metadata_props if entry.key == key), None)
    if entry is None:
        entry = model.metadata_props.add(key=key)
    entry.value = json.dumps(content, allow_nan=False)
