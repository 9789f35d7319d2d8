"""Decide which images train, validate and test."""

from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    task.split()
    task.workspace.record_time()
