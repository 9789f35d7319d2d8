"""Write the ONNX files, if they agree with PyTorch."""

import logging

from labelwarp.files import write_bytes
from labelwarp.model_file.metadata import describe_encoder
from labelwarp.project.workspace import CLASSIFIER, ENCODER, Workspace
from labelwarp.research.export.encoder import check_head, check_parity, export_encoder

log = logging.getLogger("labelwarp")


def run(workspace: Workspace) -> None:
    for exporter in ("torch.onnx", "onnxscript", "onnx_ir"):  # their warnings concern their own internals
        logging.getLogger(exporter).setLevel(logging.ERROR)
    weights = workspace.weights("finetuned")
    model = workspace.task.deployable(workspace.split(), weights, workspace.taxonomy())
    encoder = export_encoder(model.backbone, model.warp, model.examples)
    describe_encoder(encoder)
    graphs = {ENCODER: encoder, CLASSIFIER: model.classifier(encoder)}
    error = max(check_parity(graph, model.backbone, model.warp, model.examples) for graph in graphs.values())
    check_head(graphs[CLASSIFIER], model.probabilities, model.examples)
    for path, graph in graphs.items():
        write_bytes(path, graph.SerializeToString())
    log.info("ONNX Runtime agrees with PyTorch to %.1e.", error)
