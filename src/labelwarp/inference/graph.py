"""Joining an encoder and its prototypes into one ONNX model, and taking that model apart again."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from labelwarp.errors import LabelwarpError
from labelwarp.inference.metadata import properties_of, read_description, set_property, write_description
from labelwarp.inference.prototypes import Prototypes
from labelwarp.inference.scoring import SHORTEST, Settings
from labelwarp.taxonomy import Taxonomy

__all__ = ["build_classifier", "read_prototypes"]

# Every node and constant that we add is named under this prefix, so that it can be taken off again.
_HEAD = "labelwarp.head/"
_PROTOTYPES_KEY = "labelwarp.prototypes"


def build_classifier(encoder: onnx.ModelProto, prototypes: Prototypes) -> onnx.ModelProto:
    """A copy of `encoder` that also outputs `probabilities` (N, classes) and `familiarity` (N,).

    Given a classifier, it replaces the prototypes.
    """
    description = read_description(properties_of(encoder), "The encoder")
    model = _without_head(encoder)
    (features,) = model.graph.output
    width = features.type.tensor_type.shape.dim[1].dim_value
    if width and width != len(prototypes.centre):
        raise LabelwarpError(
            f"The encoder gives {width} features; the prototypes have {len(prototypes.centre)}."
        )
    _add_head(model.graph, prototypes)
    write_description(
        model,
        {
            **description,
            "kind": "classifier",
            "classes": prototypes.classes,
            "groups": prototypes.groups(),
            "unlike_below": prototypes.settings.unlike_below,
        },
    )
    # A key of its own, which only adding a class has to parse.
    set_property(
        model,
        _PROTOTYPES_KEY,
        {
            "settings": asdict(prototypes.settings),
            "taxonomy": None if prototypes.taxonomy is None else prototypes.taxonomy.to_dict(),
            "nodes": prototypes.nodes,
            "shots": prototypes.shots.tolist(),
        },
    )
    return model


def read_prototypes(classifier: onnx.ModelProto) -> Prototypes:
    """The prototypes that `build_classifier` was given."""
    properties = properties_of(classifier)
    classes = tuple(read_description(properties, "The classifier")["classes"])
    constants = {tensor.name: tensor for tensor in classifier.graph.initializer}
    try:
        stored = json.loads(properties[_PROTOTYPES_KEY])
        return Prototypes(
            classes=classes,
            nodes=tuple(stored["nodes"]),
            means=numpy_helper.to_array(constants[_HEAD + "means"]),
            shots=np.array(stored["shots"]),
            centre=numpy_helper.to_array(constants[_HEAD + "centre"]),
            whitening=numpy_helper.to_array(constants[_HEAD + "whitening"]),
            settings=Settings(**stored["settings"]),
            taxonomy=None if stored["taxonomy"] is None else Taxonomy.from_dict(stored["taxonomy"]),
        )
    except KeyError as missing:
        raise LabelwarpError(
            f"The classifier lacks {missing}, as after quantising it. Add classes to the original file."
        ) from None


def _add_head(graph: onnx.GraphProto, prototypes: Prototypes) -> None:
    def constant(name: str, value: np.ndarray | float, dtype: type = np.float32) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype=dtype), _HEAD + name))
        return _HEAD + name

    def apply(operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        name = f"{_HEAD}{operator}_{len(graph.node)}"
        graph.node.append(helper.make_node(operator, inputs, [output or name], name, **attributes))
        return output or name

    last_axis, shortest = constant("last_axis", np.array([1]), np.int64), constant("shortest", SHORTEST)

    def unit(vectors: str) -> str:
        return apply("Div", vectors, apply("Max", apply("ReduceL2", vectors, last_axis), shortest))

    centred = apply("Sub", "features", constant("centre", prototypes.centre))
    whitened = apply("MatMul", centred, constant("whitening", prototypes.whitening))
    directions = constant("directions", prototypes.head.directions)
    scores = apply("Gemm", unit(whitened), directions, constant("offsets", prototypes.head.offsets), transB=1)
    logits = apply("Div", scores, constant("temperature", prototypes.settings.temperature))
    apply("Softmax", logits, output="probabilities", axis=1)

    cosines = apply("MatMul", unit("features"), apply("Transpose", unit(constant("means", prototypes.means))))
    apply("ReduceMax", cosines, last_axis, output="familiarity", keepdims=0)

    batch = graph.input[0].type.tensor_type.shape.dim[0].dim_param or None
    shape = [batch, len(prototypes.classes)]
    graph.output.insert(0, helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, shape))
    graph.output.append(helper.make_tensor_value_info("familiarity", onnx.TensorProto.FLOAT, [batch]))


def _without_head(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    graph = copy.graph
    for parts in (graph.node, graph.initializer, graph.value_info):
        for index in reversed(range(len(parts))):
            if parts[index].name.startswith(_HEAD):
                del parts[index]
    for index in reversed(range(len(graph.output))):
        if graph.output[index].name != "features":
            del graph.output[index]
    return copy
