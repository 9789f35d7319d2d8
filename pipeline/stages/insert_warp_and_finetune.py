"""Continue the baseline with the warp, the constraint or both. With neither, the result is the control."""

from labelwarp.files import read_json, write_json
from labelwarp.project import classify
from labelwarp.project.layout import CURVES
from labelwarp.project.workspace import Workspace
from labelwarp.research.training.launch import leads_machine


def run(workspace: Workspace) -> None:
    if (settings := workspace.settings).classifies:
        classify.fit_and_save(settings)
        write_json(CURVES / "delta.json", [])
        workspace.record_time()
        return
    from labelwarp.research.task import Trained
    from labelwarp.research.training.loop import History

    if settings.warp.enabled or settings.constraint.enabled:
        baseline, taxonomy = workspace.weights("baseline"), workspace.taxonomy()
        trained = workspace.task.finetune(workspace.split(), baseline, taxonomy, workspace.checkpoint)
    else:
        trained = Trained(workspace.weights("control"), History(read_json(CURVES / "control.json"), 0.0))
    if leads_machine():
        write_json(CURVES / "delta.json", trained.delta_sweep)
    workspace.save_trained("finetuned", trained)
