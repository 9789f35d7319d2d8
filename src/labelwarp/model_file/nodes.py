"""Appending named parts to an ONNX graph, and taking them off again."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from labelwarp.errors import LabelwarpError

OPSET, IR_VERSION = 20, 10


class Part:
    """Nodes and constants whose names all start with `prefix`."""

    def __init__(self, graph: onnx.GraphProto, prefix: str) -> None:
        self._graph, self._prefix = graph, prefix

    def constant(self, name: str, value: Any, dtype: type = np.float32) -> str:
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), self._prefix + name))
        return self._prefix + name

    def apply(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        name = f"{self._prefix}{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [output or name], name, **attributes))
        return output or name

    def read(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._tensor(name))

    def replace(self, name: str, value: np.ndarray) -> None:
        self._tensor(name).CopyFrom(numpy_helper.from_array(value.astype(np.float32), self._prefix + name))

    def has(self, name: str) -> bool:
        return any(tensor.name == self._prefix + name for tensor in self._graph.initializer)

    def copy_to(self, graph: onnx.GraphProto) -> None:
        graph.node.extend(node for node in self._graph.node if node.name.startswith(self._prefix))
        graph.initializer.extend(
            each for each in self._graph.initializer if each.name.startswith(self._prefix)
        )

    def remove(self) -> None:
        for parts in (self._graph.node, self._graph.initializer, self._graph.value_info):
            for index in reversed(range(len(parts))):
                if parts[index].name.startswith(self._prefix):
                    del parts[index]

    def _tensor(self, name: str) -> onnx.TensorProto:
        for tensor in self._graph.initializer:
            if tensor.name == self._prefix + name:
                return tensor
        raise LabelwarpError(f"The classifier lacks {name!r}, as after quantising it. Use the original file.")


def rows_model(source: str, result: str, width: int) -> onnx.ModelProto:
    """A model without nodes yet, from (N, width) to (N, width)."""
    taken, given = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", width]) for name in (source, result)
    )
    graph = helper.make_graph([], "labelwarp", [taken], [given])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
