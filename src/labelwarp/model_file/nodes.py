"""Appending named parts to an ONNX graph, and taking them off again."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import onnx
import onnx.compose
from onnx import helper, numpy_helper

from labelwarp.errors import LabelwarpError
from labelwarp.model_file.metadata import OPSET
from labelwarp.rows import SHORTEST

IR_VERSION = 10
# Tracing takes seconds, and an export needs the result twice: to check it and to ship it.
_TRACED: WeakKeyDictionary[Any, onnx.ModelProto] = WeakKeyDictionary()


class Part:
    """The nodes and constants whose names start `labelwarp.NAME/`. It is the `Graph` that heads write to."""

    def __init__(self, graph: onnx.GraphProto, name: str = "head") -> None:
        self._graph, self._prefix = graph, f"labelwarp.{name}/"

    def part(self, name: str) -> "Part":
        return Part(self._graph, name)

    def constant(self, name: str, value: Any, dtype: type = np.float32) -> str:
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), self._prefix + name))
        return self._prefix + name

    def apply(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        name = f"{self._prefix}{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [output or name], name, **attributes))
        return output or name

    def reduce(self, operator: str, rows: str, keep: bool = True) -> str:
        return self.apply(operator, rows, self._last, keepdims=int(keep))

    def unit(self, rows: str) -> str:
        return self.apply("Div", rows, self.apply("Max", self.reduce("ReduceL2", rows), self._shortest))

    def largest(self, rows: str, count: int) -> str:
        values = self.apply("TopK", rows, self.constant(f"{len(self._graph.node)}_count", [count], np.int64))
        self._graph.node[-1].output.append(f"{values}_places")
        return values

    def add_module(self, module: Any, width: int) -> None:
        import torch

        from labelwarp.model_file.tracing import trace

        if module not in _TRACED:
            traced = trace(module, torch.ones(2, width), "h", ["u"])
            _TRACED[module] = onnx.compose.add_prefix(traced, self._prefix)
        self.copy_from(_TRACED[module].graph)

    @cached_property
    def columns(self) -> str:
        return self.constant("columns", [1], np.int64)

    @cached_property
    def _last(self) -> str:
        return self.constant("last", [-1], np.int64)

    @cached_property
    def _shortest(self) -> str:
        return self.constant("shortest", SHORTEST)

    def read(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._tensor(name))

    def replace(self, name: str, value: np.ndarray) -> None:
        self._tensor(name).CopyFrom(numpy_helper.from_array(value.astype(np.float32), self._prefix + name))

    def has(self, name: str) -> bool:
        return any(tensor.name == self._prefix + name for tensor in self._graph.initializer)

    def copy_from(self, graph: onnx.GraphProto) -> None:
        for own, others in ((self._graph.node, graph.node), (self._graph.initializer, graph.initializer)):
            own.extend(each for each in others if each.name.startswith(self._prefix))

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
