"""Score every arm. No other stage scores test data."""

from labelwarp.data.splits import Split
from labelwarp.files import write_json
from labelwarp.project.workspace import COMPARISON, METRICS, SPLIT, Workspace


def run(workspace: Workspace) -> None:
    control, model = workspace.weights("control"), workspace.weights("finetuned")
    evaluation = workspace.task().evaluate(Split.load(SPLIT), control, model, workspace.taxonomy())
    write_json(METRICS, evaluation.metrics)
    write_json(COMPARISON, evaluation.comparison)
    workspace.record_time()
