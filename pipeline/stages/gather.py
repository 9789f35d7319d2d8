"""Gather the run into one result. A study's members stop here."""

from labelwarp.files import write_json
from labelwarp.project.layout import RUN
from labelwarp.project.results import gather_run
from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    write_json(RUN, gather_run(task.settings, task.workspace.timings()))
