"""Write the ONNX files, if they agree with the model."""

from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    task.export()
