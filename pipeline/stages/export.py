"""Write the ONNX files, if they agree with the model."""

import logging

import torch

from labelwarp.encoders.graph import encoder_graph
from labelwarp.files import write_bytes
from labelwarp.model_file.checksum import sealed
from labelwarp.model_file.graph import attach, check_head
from labelwarp.project import classify
from labelwarp.project.layout import CLASSIFIER, ENCODER
from labelwarp.project.workspace import Workspace
from labelwarp.research.export.encoder import check_parity, export_encoder
from labelwarp.steps.export import export_classifier

log = logging.getLogger("labelwarp")


def run(workspace: Workspace) -> None:
    if workspace.settings.classifies:
        embedded, fitted, assessment = classify.load_fit(workspace.settings)
        export_classifier(embedded, fitted, assessment).save(CLASSIFIER)
        encoders = encoder_graph(embedded.encoders, embedded.preprocessing, embedded.file_precision)
        write_bytes(ENCODER, sealed(encoders))
        return
    weights = workspace.weights("finetuned")
    backbone, warp, examples, model = workspace.task.deployable(
        workspace.split(), weights, workspace.taxonomy()
    )
    graph = export_encoder(backbone, warp, examples)
    encoder = sealed(graph)
    error = check_parity(attach(graph, model), backbone, warp, examples)
    with torch.no_grad():
        check_head(model, warp(backbone(torch.tensor(examples))).numpy())
    write_bytes(ENCODER, encoder)
    write_bytes(CLASSIFIER, sealed(graph))
    log.info("ONNX Runtime agrees with PyTorch to %.1e.", error)
