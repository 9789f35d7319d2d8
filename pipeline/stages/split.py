"""Decide which images train, validate and test."""

from labelwarp.project.workspace import SPLIT, Workspace


def run(workspace: Workspace) -> None:
    workspace.task.split(workspace.taxonomy()).save(SPLIT)
    workspace.record_time()
