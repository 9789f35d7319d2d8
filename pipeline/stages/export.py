"""Write the ONNX files, if they agree with PyTorch."""

import logging

from labelwarp.export.encoder import check_parity, export_encoder
from labelwarp.files import atomic_path
from labelwarp.inference.metadata import describe_encoder
from labelwarp.project.workspace import CLASSIFIER, ENCODER, Workspace

log = logging.getLogger("labelwarp")


def run(workspace: Workspace) -> None:
    weights = workspace.weights("finetuned")
    backbone, warp, examples, complete = workspace.task.deployable(
        workspace.split(), weights, workspace.taxonomy()
    )
    encoder = export_encoder(backbone, warp, examples)
    describe_encoder(encoder, extra={"warp": weights.description.get("warp")})
    models = {ENCODER: encoder, CLASSIFIER: complete(encoder)}
    error = max(check_parity(model, backbone, warp, examples) for model in models.values())
    for path, model in models.items():
        with atomic_path(path) as partial:
            partial.write_bytes(model.SerializeToString())
    log.info("ONNX Runtime agrees with PyTorch to %.1e.", error)
    workspace.record_time()
