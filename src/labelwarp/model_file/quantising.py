"""An encoder's matrix products in eight bits, with standard operators and without calibration.

Each column of weights and each token has a scale of its own. So an image's features do not depend on the
images beside it, and a token with huge values does not cost the others their digits.
"""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from labelwarp.model_file.nodes import Part

_PREFIX = "labelwarp.int8/"
_FEWEST_WEIGHTS = 2**16
_ZERO = 128
# GELU never falls below −0.17, so nearly all levels can go to the positive side.
_GELU_ZERO, _GELU_FLOOR = 16, 0.17


def quantise(model: onnx.ModelProto) -> bool:
    """In place. False if no product is large enough to gain by it."""
    graph = model.graph
    weights = {
        tensor.name: tensor
        for tensor in graph.initializer
        if len(tensor.dims) == 2 and np.prod(tensor.dims) >= _FEWEST_WEIGHTS
    }
    after_gelu = {node.output[0] for node in graph.node if node.op_type == "Gelu"}
    rewritten = onnx.GraphProto()
    products = _Products(rewritten)
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            rows, matrix = node.input[0], numpy_helper.to_array(weights[node.input[1]])
            products.multiply(rows, matrix, rows in after_gelu, node.output[0])
        else:
            rewritten.node.append(node)
    if len(rewritten.node) == len(graph.node):
        return False
    used = {name for node in rewritten.node for name in node.input}
    rewritten.initializer.extend(tensor for tensor in graph.initializer if tensor.name in used)
    for field in ("node", "initializer", "value_info"):
        graph.ClearField(field)
    graph.MergeFrom(rewritten)
    return True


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
        product = self.apply("MatMulInteger", levels, self.constant(f"{output}/weights", weights, np.int8), zero)
        # ONNX Runtime fuses the columns' steps into the product only if their factor is no constant.
        one = self.apply("Sign", self.apply("ReduceMax", row_steps, keepdims=0))
        columns = self.apply("Mul", one, self.constant(f"{output}/steps", steps))
        scaled = self.apply("Mul", self.apply("Cast", product, to=TensorProto.FLOAT), columns)
        self.apply("Mul", scaled, row_steps, output=output)

    def _row_levels(self, rows: str, after_gelu: bool) -> tuple[str, str, str]:
        """The names of the levels, of their zero, and of each row's step."""
        zero, least = (_GELU_ZERO, _GELU_FLOOR / _GELU_ZERO) if after_gelu else (_ZERO, 1e-20)
        largest = self.apply("ReduceMax", rows if after_gelu else self.apply("Abs", rows), self._last_axis)
        steps = self.apply("Mul", largest, self.constant(f"{rows}/share", 1 / (255 - zero)))
        steps = self.apply("Max", steps, self.constant(f"{rows}/least", least))
        zero_name = self.constant(f"{rows}/row_zero", zero, np.uint8)
        in_steps = self.apply("Mul", rows, self.apply("Reciprocal", steps))
        return self.apply("QuantizeLinear", in_steps, self._one, zero_name), zero_name, steps
