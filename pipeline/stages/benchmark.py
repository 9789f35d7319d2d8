"""Time the exported model, with and without its warp."""

import onnx

from labelwarp.files import write_json
from labelwarp.project.layout import CLASSIFIER, ENCODER, INFERENCE_SPEED
from labelwarp.project.workspace import Workspace
from labelwarp.research.export.speed import time_encoder, time_models


def run(workspace: Workspace) -> None:
    device = (
        "auto" if workspace.settings.device in ("auto", "cuda") else "cpu"
    )  # the result names the provider
    if workspace.settings.classifies:  # whose warp is part of the head
        write_json(INFERENCE_SPEED, time_models(CLASSIFIER, ENCODER, device))
    else:
        write_json(INFERENCE_SPEED, time_encoder(onnx.load(ENCODER), device))
