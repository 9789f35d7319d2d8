"""Read the taxonomy, and check it against the classes."""

from labelwarp.files import write_json
from labelwarp.project.layout import TAXONOMY
from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    write_json(TAXONOMY, task.taxonomy().to_dict())
