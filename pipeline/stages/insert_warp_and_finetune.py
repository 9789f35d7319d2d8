"""Continue the baseline with the warp, the constraint or both. With neither, the result is the control."""

from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    task.finetune()
