"""The encoder as one ONNX file, checked against PyTorch."""

import numpy as np
import onnx
import onnx.utils
import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError
from labelwarp.model_file.metadata import describe_encoder
from labelwarp.model_file.runtime import open_session
from labelwarp.model_file.tracing import trace

TOLERANCE = 1e-4
PARITY_BATCHES = (1, 2, 37)
_UNWARPED = "unwarped_features"


class _Encoder(nn.Module):
    def __init__(self, backbone: nn.Module, warp: nn.Module) -> None:
        super().__init__()
        self.backbone, self.warp = backbone, warp

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        unwarped = self.backbone(images)
        return self.warp(unwarped.clone()), unwarped  # torch 2.9 merges two outputs that are one tensor


def export_encoder(backbone: nn.Module, warp: nn.Module, examples: np.ndarray) -> onnx.ModelProto:
    """uint8 `images` (N, H, W, 3) -> float32 `features` (N, dim), for any N."""
    model = trace(_Encoder(backbone, warp), torch.tensor(examples[:2]), "images", ["features", _UNWARPED])
    # Being an output gave this tensor a name, by which `without_warp` finds it.
    model.graph.value_info.append(model.graph.output.pop())
    describe_encoder(model)
    return model


def without_warp(encoder: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.utils.Extractor(encoder).extract_model(["images"], [_UNWARPED])


def check_parity(model: onnx.ModelProto, backbone: nn.Module, warp: nn.Module, examples: np.ndarray) -> float:
    """The worst relative error of a row of `features`. Raises if ONNX Runtime and PyTorch disagree."""
    onnx.checker.check_model(model)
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
