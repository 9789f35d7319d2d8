"""Train the network that both arms start from."""

from labelwarp.project.workspace import Workspace


def run(workspace: Workspace) -> None:
    workspace.save_trained("baseline", workspace.task.pretrain(workspace.split(), workspace.checkpoint))
