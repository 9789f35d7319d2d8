"""Decide which images train, validate and test."""

from labelwarp.project import classify
from labelwarp.project.layout import SPLIT
from labelwarp.project.workspace import Workspace


def run(workspace: Workspace) -> None:
    if workspace.settings.classifies:
        classify.save_split(classify.read(workspace.settings))
    else:
        workspace.task.split(workspace.taxonomy()).save(SPLIT)
    workspace.record_time()
