"""Joining an encoder and its head into one ONNX model, and taking that model apart again."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from labelwarp.errors import LabelwarpError
from labelwarp.model_file.metadata import (
    properties_of,
    read_description,
    read_taxonomy,
    set_property,
    write_description,
    write_taxonomy,
)
from labelwarp.research.prototypes.linear import LinearHead
from labelwarp.research.prototypes.prototypes import Prototypes, back_off_groups
from labelwarp.research.prototypes.scoring import SHORTEST, Tuning
from labelwarp.taxonomy import Taxonomy

__all__ = ["build_classifier", "build_linear_classifier", "read_prototypes"]

# Every node and constant that we add is named under this prefix, so that it can be taken off again.
_HEAD = "labelwarp.head/"
_PROTOTYPES_KEY = "labelwarp.prototypes"


def build_classifier(encoder: onnx.ModelProto, prototypes: Prototypes) -> onnx.ModelProto:
    """A copy of `encoder` that also outputs `probabilities` (N, classes) and `familiarity` (N,).

    Given a classifier, it replaces the prototypes.
    """
    head = _Head(encoder, prototypes.means)
    centred = head.apply("Sub", "features", head.constant("centre", prototypes.centre))
    whitened = head.unit(head.apply("MatMul", centred, head.constant("whitening", prototypes.whitening)))
    directions, offsets = (head.constant(name, value) for name, value in prototypes.head._asdict().items())
    scores = head.apply("Gemm", whitened, directions, offsets, transB=1)
    logits = head.apply("Div", scores, head.constant("temperature", prototypes.settings.temperature))
    model = head.finish(
        logits, prototypes.classes, prototypes.taxonomy, prototypes.nodes, prototypes.settings.unlike_below
    )
    set_property(
        model, _PROTOTYPES_KEY, {"settings": asdict(prototypes.settings), "shots": prototypes.shots.tolist()}
    )
    return model


def build_linear_classifier(encoder: onnx.ModelProto, linear: LinearHead) -> onnx.ModelProto:
    """With the same inputs and outputs as `build_classifier` gives."""
    head = _Head(encoder, linear.means)
    weight, bias = head.constant("weight", linear.weight), head.constant("bias", linear.bias)
    logits = head.apply("Gemm", "features", weight, bias, transB=1)
    nodes = linear.taxonomy.match(linear.classes)
    return head.finish(logits, linear.classes, linear.taxonomy, nodes, linear.unlike_below)


def read_prototypes(classifier: onnx.ModelProto) -> Prototypes:
    """The prototypes that `build_classifier` was given."""
    properties = properties_of(classifier)
    classes = tuple(read_description(properties, "The classifier")["classes"])
    constants = {tensor.name: tensor for tensor in classifier.graph.initializer}
    if _HEAD + "weight" in constants:
        raise LabelwarpError(
            "This classifier's classes were trained together, so one cannot be added. "
            "Use encoder.onnx, with every class in the support folder."
        )
    try:
        stored, (taxonomy, nodes) = json.loads(properties[_PROTOTYPES_KEY]), read_taxonomy(properties)
        return Prototypes(
            classes=classes,
            nodes=nodes,
            means=numpy_helper.to_array(constants[_HEAD + "means"]),
            shots=np.array(stored["shots"]),
            centre=numpy_helper.to_array(constants[_HEAD + "centre"]),
            whitening=numpy_helper.to_array(constants[_HEAD + "whitening"]),
            settings=Tuning(**stored["settings"]),
            taxonomy=taxonomy,
        )
    except KeyError as missing:
        raise LabelwarpError(
            f"The classifier lacks {missing}, as after quantising it. Add classes to the original file."
        ) from None


class _Head:
    """The nodes that follow a copy of the encoder. `means` (classes, d) are the classes' mean features."""

    def __init__(self, encoder: onnx.ModelProto, means: np.ndarray) -> None:
        self._description = read_description(properties_of(encoder), "The encoder")
        self._model = _without_head(encoder)
        self._graph = self._model.graph
        (features,) = self._graph.output
        width = features.type.tensor_type.shape.dim[1].dim_value
        if width and width != means.shape[1]:
            raise LabelwarpError(f"The encoder gives {width} features; the prototypes have {means.shape[1]}.")
        self._means, self._shortest = self.constant("means", means), self.constant("shortest", SHORTEST)
        self._last_axis = self.constant("last_axis", np.array([1]), np.int64)

    def constant(self, name: str, value: np.ndarray | float, dtype: type = np.float32) -> str:
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype=dtype), _HEAD + name))
        return _HEAD + name

    def apply(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        name = f"{_HEAD}{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [output or name], name, **attributes))
        return output or name

    def unit(self, vectors: str) -> str:
        lengths = self.apply("ReduceL2", vectors, self._last_axis)
        return self.apply("Div", vectors, self.apply("Max", lengths, self._shortest))

    def finish(
        self,
        logits: str,
        classes: Sequence[str],
        taxonomy: Taxonomy | None,
        nodes: Sequence[str | None],
        unlike_below: float | None,
    ) -> onnx.ModelProto:
        self.apply("Softmax", logits, output="probabilities", axis=1)
        cosines = self.apply("MatMul", self.unit("features"), self.apply("Transpose", self.unit(self._means)))
        self.apply("ReduceMax", cosines, self._last_axis, output="familiarity", keepdims=0)

        batch = self._graph.input[0].type.tensor_type.shape.dim[0].dim_param or None
        outputs, real = self._graph.output, onnx.TensorProto.FLOAT
        outputs.insert(0, helper.make_tensor_value_info("probabilities", real, [batch, len(classes)]))
        outputs.append(helper.make_tensor_value_info("familiarity", real, [batch]))
        described = {
            "classes": classes,
            "groups": back_off_groups(taxonomy, nodes),
            "unlike_below": unlike_below,
        }
        write_description(self._model, {**self._description, "kind": "classifier", **described})
        write_taxonomy(self._model, taxonomy, nodes)
        return self._model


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
