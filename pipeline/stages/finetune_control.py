"""Continue the baseline with nothing added, for the same steps and batches. Or fit without the warp."""

from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    task.finetune_control()
