"""The warp as a part of the ONNX graph, and that part as a warp."""

from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
import onnx
import onnx.compose
from onnxruntime import InferenceSession

from labelwarp.fitting.metric import LowRankWhitening, Metric, Whitening, no_warp
from labelwarp.model_file.nodes import Part, rows_model
from labelwarp.model_file.runtime import open_session

PREFIX = "labelwarp.warp/"
CENTRED, WARPED = PREFIX + "h", PREFIX + "u"
# Tracing takes seconds, and an export needs the result twice: to check it and to ship it.
_TRACED: WeakKeyDictionary[Metric, onnx.ModelProto] = WeakKeyDictionary()


class WarpGraph:
    """A `Metric` that ONNX Runtime computes. So classes can be added under any warp, without torch."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model

    @classmethod
    def of(cls, metric: Metric, width: int) -> "WarpGraph":
        if isinstance(metric, WarpGraph):
            return metric
        model = rows_model(CENTRED, WARPED, width)
        part = Part(model.graph, PREFIX)
        if metric is no_warp:
            part.apply("Identity", CENTRED, output=WARPED)
        elif isinstance(metric, Whitening):
            inverse = metric(np.eye(width, dtype=np.float32))
            part.apply("MatMul", CENTRED, part.constant("whitening", inverse), output=WARPED)
        elif isinstance(metric, LowRankWhitening):
            basis = part.constant("basis", metric.basis)
            damped = part.apply("MatMul", part.apply("Gemm", CENTRED, basis, transB=1), basis)
            part.apply("Sub", CENTRED, damped, output=WARPED)
        else:
            model = _unrolled(metric, width)
        return cls(model)

    @classmethod
    def inside(cls, graph: onnx.GraphProto, width: int) -> Self:
        model = rows_model(CENTRED, WARPED, width)
        Part(graph, PREFIX).copy_to(model.graph)
        return cls(model)

    def append_to(self, graph: onnx.GraphProto) -> None:
        Part(self._model.graph, PREFIX).copy_to(graph)

    def __call__(self, h: np.ndarray) -> np.ndarray:
        return self._session.run([WARPED], {CENTRED: h.astype(np.float32)})[0]

    @cached_property
    def _session(self) -> InferenceSession:
        return open_session(self._model.SerializeToString(), "cpu")


def _unrolled(metric: Metric, width: int) -> onnx.ModelProto:
    import torch

    from labelwarp.fitting.hinged import Hinged
    from labelwarp.model_file.tracing import trace

    assert isinstance(metric, Hinged)
    if metric not in _TRACED:
        traced = trace(metric.module, torch.ones(2, width), "h", ["u"])
        _TRACED[metric] = onnx.compose.add_prefix(traced, PREFIX)
    return _TRACED[metric]
