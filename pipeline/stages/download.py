"""Read the images and their labels. DVC tracks only their manifest."""

from labelwarp.files import write_json
from labelwarp.project.layout import MANIFEST
from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    write_json(MANIFEST, task.download())
    task.workspace.record_time()
