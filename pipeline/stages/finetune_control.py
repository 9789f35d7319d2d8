"""Continue the baseline with nothing added, for the same steps and batches. Or fit without the warp."""

from labelwarp.project import classify
from labelwarp.project.workspace import Workspace


def run(workspace: Workspace) -> None:
    if (settings := workspace.settings).classifies:
        classify.fit_control(settings)
        workspace.record_time()
        return
    baseline = workspace.weights("baseline")
    trained = workspace.task.finetune(workspace.split(), baseline, None, workspace.checkpoint)
    workspace.save_trained("control", trained)
