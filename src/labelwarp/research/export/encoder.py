"""The encoder as one ONNX file, checked against PyTorch."""

import warnings
from collections.abc import Callable

import numpy as np
import onnx
import onnx.utils
import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError
from labelwarp.model_file.runtime import open_session

OPSET = 18
TOLERANCE = 1e-4
PARITY_BATCHES = (1, 2, 37)
_PROBABILITY_TOLERANCE = 1e-3  # a low temperature magnifies rounding
_UNWARPED = "unwarped_features"


class _Encoder(nn.Module):
    def __init__(self, backbone: nn.Module, warp: nn.Module) -> None:
        super().__init__()
        self.backbone, self.warp = backbone, warp

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        unwarped = self.backbone(images)
        return self.warp(unwarped), unwarped


def export_encoder(backbone: nn.Module, warp: nn.Module, examples: np.ndarray) -> onnx.ModelProto:
    """uint8 `images` (N, H, W, 3) -> float32 `features` (N, dim), for any N."""
    with warnings.catch_warnings(action="ignore"):  # the parity check says whether the result is right
        program = torch.onnx.export(
            _Encoder(backbone, warp).eval(),
            (torch.tensor(examples[:2]),),
            input_names=["images"],
            output_names=["features", _UNWARPED],
            dynamic_shapes=({0: "N"},),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # Being an output gave this tensor a name, by which `without_warp` finds it.
    graph.value_info.append(graph.output.pop())
    # The exporter's notes hold stack traces, with paths of this machine.
    for annotated in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        annotated.ClearField("metadata_props")
    return model


def without_warp(encoder: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.utils.Extractor(encoder).extract_model(["images"], [_UNWARPED])


def check_parity(model: onnx.ModelProto, backbone: nn.Module, warp: nn.Module, examples: np.ndarray) -> float:
    """The worst relative error of a row of `features`. Raises if ONNX Runtime and PyTorch disagree."""
    onnx.checker.check_model(model)
    if foreign := {node.domain for node in model.graph.node} - {""}:
        raise LabelwarpError(
            f"The export needs the non-standard operators of {foreign}. Choose another backbone."
        )
    with torch.no_grad():
        expected = warp(backbone(torch.tensor(examples[: max(PARITY_BATCHES)]))).numpy()
    session = open_session(model.SerializeToString(), "cpu")
    worst = 0.0
    for batch in PARITY_BATCHES:
        (found,) = session.run(["features"], {"images": examples[:batch]})
        lengths = np.linalg.norm(expected[:batch], axis=1).clip(min=np.finfo(np.float32).tiny)
        error = float((np.linalg.norm(found - expected[:batch], axis=1) / lengths).max())
        if not error <= TOLERANCE:
            raise LabelwarpError(
                f"ONNX Runtime and PyTorch differ by {error:.1e} at batch {batch}, above {TOLERANCE:.0e}. "
                "No model was written. Try a larger warp.delta, or another backbone."
            )
        worst = max(worst, error)
    return worst


def check_head(
    classifier: onnx.ModelProto, expected: Callable[[np.ndarray], np.ndarray], examples: np.ndarray
) -> None:
    """Raises unless the classifier's `probabilities` are those that `expected` gives for its `features`."""
    session = open_session(classifier.SerializeToString(), "cpu")
    features, found = session.run(["features", "probabilities"], {"images": examples[: max(PARITY_BATCHES)]})
    error = float(np.abs(found - expected(features)).max())
    if not error <= _PROBABILITY_TOLERANCE:
        raise LabelwarpError(
            f"The exported classifier's probabilities are off by {error:.1e}. No model was written. "
            "Try another version of ONNX Runtime."
        )
