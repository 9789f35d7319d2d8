"""Train the network that both arms start from. Under classify, fill the feature cache."""

from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    task.pretrain()
