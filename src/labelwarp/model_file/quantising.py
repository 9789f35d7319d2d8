"""An encoder's matrix products in eight bits, with standard operators and without calibration.

Each column of weights and each token has a scale of its own. So an image's features do not depend on the
images beside it, and a token with huge values does not cost the others their digits.
"""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from labelwarp.model_file.nodes import Part

_PREFIX = "labelwarp.int8/"
_FEWEST_WEIGHTS = 2**16
_ZERO = 128
# GELU never falls below −0.17, so nearly all levels can go to the positive side.
_GELU_ZERO, _GELU_FLOOR = 16, 0.17


def quantise(model: onnx.ModelProto) -> None:
    """Quantise to int8, in place. Convolutions' weights are stored so too, and widened on loading."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer if np.prod(tensor.dims) >= _FEWEST_WEIGHTS}
    after_gelu = {node.output[0] for node in graph.node if node.op_type == "Gelu"}
    rewritten, precise = onnx.GraphProto(), _first_perceptron(graph, weights)
    products = _Products(rewritten)
    for node in graph.node:
        stored = weights.get(node.input[1]) if node.op_type in ("MatMul", "Gemm", "Conv") else None
        if _is_product(node, weights) and node.output[0] not in precise:
            rows, matrix = node.input[0], numpy_helper.to_array(weights[node.input[1]])
            products.multiply(rows, matrix, rows in after_gelu, node.output[0])
            continue
        if stored is not None:
            node.input[1] = products.widened(numpy_helper.to_array(stored), node.output[0])
        rewritten.node.append(node)
    used = {name for node in rewritten.node for name in node.input}
    rewritten.initializer.extend(tensor for tensor in graph.initializer if tensor.name in used)
    for field in ("node", "initializer", "value_info"):
        graph.ClearField(field)
    graph.MergeFrom(rewritten)


def _is_product(node: onnx.NodeProto, weights: Mapping[str, TensorProto]) -> bool:
    return node.op_type == "MatMul" and node.input[1] in weights and len(weights[node.input[1]].dims) == 2


def _first_perceptron(graph: onnx.GraphProto, weights: Mapping[str, TensorProto]) -> set[str]:
    """Name the products on both sides of the first GELU, which stay in floating point.

    Their inputs have a few huge channels, so in eight bits they make most of a vision transformer's noise.
    """
    steps = [node for node in graph.node if node.op_type == "Gelu" or _is_product(node, weights)]
    first = next((at for at, node in enumerate(steps) if node.op_type == "Gelu"), None)
    return set() if first is None else {node.output[0] for node in steps[max(first - 1, 0) : first + 2]}


def column_levels(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 levels (k, m) and steps (m,) with matrix ≈ levels · steps.

    Processors without VNNI add the products of two neighbouring rows in 16 bits. Those cannot overflow if
    two levels of one sign sum to at most 128, which costs little: a large weight's neighbour is seldom large.
    """
    pairs = np.pad(matrix, ((0, len(matrix) % 2), (0, 0))).reshape(-1, 2, matrix.shape[1])
    largest = np.maximum(pairs.clip(0).sum(axis=1), (-pairs).clip(0).sum(axis=1)).max(axis=0)
    steps = largest.clip(1e-20) / 127
    return np.rint(matrix / steps).astype(np.int8), steps


class _Products(Part):
    def __init__(self, graph: onnx.GraphProto) -> None:
        super().__init__(graph, _PREFIX)
        self._last_axis, self._one = self.constant("last_axis", [-1], np.int64), self.constant("one", 1.0)
        self._levels: dict[str, tuple[str, str, str]] = {}

    def multiply(self, rows: str, matrix: np.ndarray, after_gelu: bool, output: str) -> None:
        if rows not in self._levels:
            self._levels[rows] = self._row_levels(rows, after_gelu)
        levels, zero, row_steps = self._levels[rows]
        weights, steps = column_levels(matrix)
        product = self.apply(
            "MatMulInteger", levels, self.constant(f"{output}/weights", weights, np.int8), zero
        )
        # ONNX Runtime fuses the columns' steps into the product only if their factor is no constant.
        one = self.apply("Sign", self.apply("ReduceMax", row_steps, keepdims=0))
        columns = self.apply("Mul", one, self.constant(f"{output}/steps", steps))
        scaled = self.apply("Mul", self.apply("Cast", product, to=TensorProto.FLOAT), columns)
        self.apply("Mul", scaled, row_steps, output=output)

    def widened(self, weights: np.ndarray, name: str) -> str:
        """Store a weight in int8, with a step for each index of its first axis."""
        steps = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True).clip(1e-20) / 127
        levels = self.constant(f"{name}/weights", np.rint(weights / steps), np.int8)
        floats = self.apply("Cast", levels, to=TensorProto.FLOAT)
        return self.apply("Mul", floats, self.constant(f"{name}/steps", steps))

    def _row_levels(self, rows: str, after_gelu: bool) -> tuple[str, str, str]:
        """The names of the levels, of their zero, and of each row's step."""
        zero, least = (_GELU_ZERO, _GELU_FLOOR / _GELU_ZERO) if after_gelu else (_ZERO, 1e-20)
        largest = self.apply("ReduceMax", rows if after_gelu else self.apply("Abs", rows), self._last_axis)
        steps = self.apply("Mul", largest, self.constant(f"{rows}/share", 1 / (255 - zero)))
        steps = self.apply("Max", steps, self.constant(f"{rows}/least", least))
        zero_name = self.constant(f"{rows}/row_zero", zero, np.uint8)
        in_steps = self.apply("Mul", rows, self.apply("Reciprocal", steps))
        return self.apply("QuantizeLinear", in_steps, self._one, zero_name), zero_name, steps
