"""Continue the baseline with nothing added, for the same steps and batches."""

from labelwarp.project.workspace import Workspace


def run(workspace: Workspace) -> None:
    trained = workspace.task.finetune(
        workspace.split(), workspace.weights("baseline"), None, workspace.checkpoint
    )
    workspace.save_trained("control", trained)
