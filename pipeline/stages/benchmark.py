"""Time the exported model, with and without its warp."""

from labelwarp.files import write_json
from labelwarp.project.layout import INFERENCE_SPEED
from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    device = "auto" if task.settings.device in ("auto", "cuda") else "cpu"  # the result names the provider
    write_json(INFERENCE_SPEED, task.benchmark(device))
