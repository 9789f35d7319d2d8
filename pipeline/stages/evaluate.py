"""Score every arm. Test data chooses nothing, here or elsewhere."""

from labelwarp.files import write_json
from labelwarp.project import classify
from labelwarp.project.layout import COMPARISON, EXHIBITS, METRICS
from labelwarp.project.workspace import Workspace
from labelwarp.research.evaluation.fitted import evaluate_fit


def run(workspace: Workspace) -> None:
    if (settings := workspace.settings).classifies:
        embedded, fitted, assessment = classify.load_fit(settings)
        evaluation = evaluate_fit(
            fitted, classify.control_settings(embedded), assessment, embedded.test_labels, settings.seed
        )
    else:
        control, model = workspace.weights("control"), workspace.weights("finetuned")
        both_phases = settings.pretrain.steps and settings.finetune.steps
        before = workspace.weights("baseline") if both_phases else None
        evaluation = workspace.task.evaluate(workspace.split(), control, model, workspace.taxonomy(), before)
    write_json(METRICS, evaluation.metrics)
    write_json(COMPARISON, evaluation.comparison)
    write_json(EXHIBITS, evaluation.exhibits)
    workspace.record_time()
