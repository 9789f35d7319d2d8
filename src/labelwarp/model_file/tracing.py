"""From a PyTorch module to ONNX. The only file here that imports torch, and only an export imports it."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import onnx
import torch
from onnxscript.optimizer import optimize
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError
from labelwarp.model_file.metadata import OPSET

_LARGEST_FOLDED = 2**24


def trace(module: nn.Module, example: Tensor, source: str, results: Sequence[str]) -> onnx.ModelProto:
    """Export a module with standard operators, for any batch size. `example` has at least two rows."""
    with _quiet():
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=[source],
            output_names=list(results),
            dynamic_shapes=({0: "N"},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        # The exporter leaves large weights unfolded where they are split or transposed before their use.
        optimize(program.model, input_size_limit=_LARGEST_FOLDED, output_size_limit=_LARGEST_FOLDED)
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    if foreign := {node.domain for node in graph.node} - {""}:
        raise LabelwarpError(
            f"The export needs the non-standard operators of {foreign}. Choose another network."
        )
    # The exporter's notes hold stack traces, with paths of this machine.
    for annotated in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        annotated.ClearField("metadata_props")
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter's warnings concern its own internals. A check of the result follows every export."""
    levels = {log: log.level for log in map(logging.getLogger, ("torch.onnx", "onnxscript", "onnx_ir"))}
    try:
        for log in levels:
            log.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for log, level in levels.items():
            log.setLevel(level)
