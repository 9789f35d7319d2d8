"""Score every arm. Test data chooses nothing, here or elsewhere."""

from labelwarp.files import write_json
from labelwarp.project.layout import COMPARISON, EXHIBITS, METRICS
from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    evaluation = task.evaluate()
    write_json(METRICS, evaluation.metrics)
    write_json(COMPARISON, evaluation.comparison)
    write_json(EXHIBITS, evaluation.exhibits)
    task.workspace.record_time()
