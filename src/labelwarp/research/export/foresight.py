"""What would go wrong after training, found before it starts."""

import logging

import torch

from labelwarp.errors import require_at_most
from labelwarp.model_file.runtime import starts_cuda
from labelwarp.readers import limits
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.training.anchors import MOST_ANCHORS

log = logging.getLogger(__name__)


def require_one_file(backbone: Backbone, classifier_rows: int) -> None:
    """The backbone, the warp's two matrices of anchors and the classifier have to fit one ONNX file."""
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
