"""Train the network that both arms start from."""

from labelwarp.data.splits import Split
from labelwarp.project.workspace import SPLIT, Workspace


def run(workspace: Workspace) -> None:
    workspace.save_trained("baseline", workspace.task().pretrain(Split.load(SPLIT), workspace.checkpoint))
