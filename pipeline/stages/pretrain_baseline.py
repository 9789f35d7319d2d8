"""Train the network that both arms start from. Under classify, fill the feature cache."""

from labelwarp.project import classify
from labelwarp.project.workspace import Workspace


def run(workspace: Workspace) -> None:
    if (settings := workspace.settings).classifies:
        classify.save_baseline(classify.embed(settings, classify.read(settings)))
        workspace.record_time()
    else:
        workspace.save_trained("baseline", workspace.task.pretrain(workspace.split(), workspace.checkpoint))
