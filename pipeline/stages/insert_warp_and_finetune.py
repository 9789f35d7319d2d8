"""Continue the baseline with the warp. With the warp switched off, the result is the control."""

from labelwarp.data.splits import Split
from labelwarp.files import read_json, write_json
from labelwarp.project.workspace import CURVES, SPLIT, Workspace
from labelwarp.tasks.interface import Trained
from labelwarp.training.loop import History


def run(workspace: Workspace) -> None:
    if workspace.settings.warp.enabled:
        baseline, taxonomy = workspace.weights("baseline"), workspace.taxonomy()
        trained = workspace.task().finetune(Split.load(SPLIT), baseline, taxonomy, workspace.checkpoint)
    else:
        trained = Trained(workspace.weights("control"), History(read_json(CURVES / "control.json"), 0.0))
    write_json(CURVES / "delta.json", trained.delta_sweep)
    workspace.save_trained("finetuned", trained)
