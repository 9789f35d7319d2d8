"""Resolve the settings, with digests of the further files that they name."""

from labelwarp.project import inputs
from labelwarp.project.compose import compose_settings, read_mapping, write_resolved
from labelwarp.project.layout import PARAMS, RESOLVED
from labelwarp.project.task import PipelineTask


def run(task: PipelineTask) -> None:
    settings = compose_settings(read_mapping(PARAMS))
    further = inputs.further_paths(settings, inputs.real_project())
    task.configure(settings, dict(further))
    write_resolved(RESOLVED, settings, inputs.digests(settings, further))
