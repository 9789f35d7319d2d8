"""Run one stage in the current project: `python -m labelwarp.project.stage STAGE`."""

import runpy
import shutil
import sys

from labelwarp.errors import exit_on_bad_input
from labelwarp.project.compose import read_mapping
from labelwarp.project.layout import ARMS, FIGURES, MARKDOWN, PAGE, PARAMS, REQUIREMENTS, SHIPPED
from labelwarp.project.requirements import require_pinned_version
from labelwarp.project.task import PipelineTask
from labelwarp.project.workspace import Workspace
from labelwarp.research.training import launch

TRAINING_STAGES = ("pretrain-baseline", "finetune-control", "insert-warp-and-finetune")
_CONFIGURING = ("locate", "configure")
_BESIDE_THE_REPORT = (*_CONFIGURING, "export", "benchmark")


def run_stage(stage: str) -> None:
    def run() -> None:
        runpy.run_path(str(SHIPPED / f"pipeline/stages/{stage.replace('-', '_')}.py"))["run"](task)

    require_pinned_version(REQUIREMENTS)
    workspace = Workspace(stage)
    task = _open_task(workspace)
    if launch.is_worker():
        with launch.joined(workspace.settings.device, workspace.checkpoint.name):
            run()
        return
    workspace.remove_spent_checkpoints()
    if stage not in _BESIDE_THE_REPORT:
        _remove_report()
    trains = stage in TRAINING_STAGES and task.trains_a_network
    if trains and launch.is_needed(workspace.settings.processes):
        command = ["--module", "labelwarp.project.stage", stage]
        launch.start_workers(command, workspace.settings.processes, workspace.settings.device)
    else:
        run()


def _open_task(workspace: Workspace) -> PipelineTask:
    """Make the run's task. Until the settings are resolved, its name comes from params.yaml."""
    name = read_mapping(PARAMS).get("task") if workspace.stage in _CONFIGURING else workspace.settings.task
    if name == "classify":
        from labelwarp.project.classify import ClassifyTask

        return ClassifyTask(workspace)
    from labelwarp.project.papers import PaperTask

    return PaperTask(workspace)


def _remove_report() -> None:
    """Delete the report, which is about to be outdated. The run may fail before it writes the next."""
    for file in (PAGE, MARKDOWN, ARMS):
        file.unlink(missing_ok=True)
    shutil.rmtree(FIGURES, ignore_errors=True)


if __name__ == "__main__":
    with exit_on_bad_input():
        run_stage(sys.argv[1])
