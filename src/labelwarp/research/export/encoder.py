"""Exporting the encoder as one ONNX file, and finding before training what would prevent that."""

import logging

import numpy as np
import onnx
import onnx.utils
import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError, require_at_most
from labelwarp.model_file.checksum import sealed
from labelwarp.model_file.graph import Model, attach, check_head
from labelwarp.model_file.metadata import describe_encoder
from labelwarp.model_file.runtime import open_session, starts_cuda
from labelwarp.model_file.tracing import trace
from labelwarp.readers import limits
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.training.objective import MOST_ANCHORS

TOLERANCE = 1e-4
PARITY_BATCHES = (1, 2, 37)
_UNWARPED = "unwarped_features"

log = logging.getLogger(__name__)


class _Encoder(nn.Module):
    def __init__(self, backbone: nn.Module, warp: nn.Module) -> None:
        super().__init__()
        self.backbone, self.warp = backbone, warp

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        unwarped = self.backbone(images)
        return self.warp(unwarped.clone()), unwarped  # torch 2.9 merges two outputs that are one tensor


def export_encoder(backbone: nn.Module, warp: nn.Module, examples: np.ndarray) -> onnx.ModelProto:
    """Trace the encoder: uint8 `images` (N, H, W, 3) -> float32 `features` (N, dim), for any N."""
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


def checked_files(
    backbone: nn.Module, warp: nn.Module, examples: np.ndarray, head: Model
) -> tuple[bytes, bytes]:
    """Build encoder.onnx and classifier.onnx, and raise unless they agree with PyTorch on the examples."""
    graph = export_encoder(backbone, warp, examples)
    encoder = sealed(graph)
    error = check_parity(attach(graph, head), backbone, warp, examples)
    with torch.no_grad():
        check_head(head, warp(backbone(torch.tensor(examples))).numpy())
    log.info("ONNX Runtime agrees with PyTorch to %.1e.", error)
    return encoder, sealed(graph)


def require_one_file(backbone: Backbone, classifier_rows: int) -> None:
    """Refuse a backbone that, with its warp's anchors and its classifier, would not fit one ONNX file."""
    rows = 2 * min(MOST_ANCHORS, backbone.dim) + classifier_rows
    require_at_most(
        sum(weight.numel() for weight in backbone.parameters()) + rows * backbone.dim,
        limits.ONNX_WEIGHTS,
        f"weights for one ONNX file, with {backbone.dim:,} features",
        "Choose a smaller backbone, backbone.input_size or split.prototype_images.",
    )


def warn_of_a_runtime_without_cuda(device: torch.device) -> None:
    if device.type == "cuda" and not starts_cuda():
        log.warning(
            "PyTorch trains with CUDA %s, which this ONNX Runtime cannot use. The exported file is the same, "
            "and will be timed on the CPU. For the GPU, install the onnxruntime-gpu built for that CUDA.",
            torch.version.cuda,
        )
