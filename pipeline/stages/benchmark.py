"""Time the exported encoder."""

import onnx

from labelwarp.files import write_json
from labelwarp.project.workspace import ENCODER, INFERENCE_SPEED, Workspace
from labelwarp.research.export.speed import time_encoder


def run(workspace: Workspace) -> None:
    device = workspace.settings.device
    write_json(INFERENCE_SPEED, time_encoder(onnx.load(ENCODER), "cpu" if device == "mps" else device))
