"""Score every arm. No other stage scores test data."""

from labelwarp.files import write_json
from labelwarp.project.workspace import COMPARISON, EXHIBITS, METRICS, Workspace


def run(workspace: Workspace) -> None:
    control, model = workspace.weights("control"), workspace.weights("finetuned")
    evaluation = workspace.task.evaluate(workspace.split(), control, model, workspace.taxonomy())
    write_json(METRICS, evaluation.metrics)
    write_json(COMPARISON, evaluation.comparison)
    write_json(EXHIBITS, evaluation.exhibits)
    workspace.record_time()
