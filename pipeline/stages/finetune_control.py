"""Continue the baseline without the warp, for the same steps and batches."""

from labelwarp.data.splits import Split
from labelwarp.project.workspace import SPLIT, Workspace


def run(workspace: Workspace) -> None:
    trained = workspace.task().finetune(
        Split.load(SPLIT), workspace.weights("baseline"), None, workspace.checkpoint
    )
    workspace.save_trained("control", trained)
