"""Run one stage in the current project: `python -m labelwarp.project.stage STAGE`."""

import runpy
import shutil
import sys

from labelwarp.errors import exit_on_bad_input
from labelwarp.project.layout import ARMS, FIGURES, MARKDOWN, PAGE, REQUIREMENTS, SHIPPED
from labelwarp.project.requirements import require_pinned_version
from labelwarp.project.workspace import Workspace
from labelwarp.research.training import launch

TRAINING_STAGES = ("pretrain-baseline", "finetune-control", "insert-warp-and-finetune")
_BESIDE_THE_REPORT = ("locate", "configure", "export", "benchmark")


def run_stage(stage: str) -> None:
    def run() -> None:
        runpy.run_path(str(SHIPPED / f"pipeline/stages/{stage.replace('-', '_')}.py"))["run"](workspace)

    workspace = Workspace(stage)
    if launch.is_worker():
        with launch.joined(workspace.settings.device, workspace.checkpoint.name):
            run()
        return
    require_pinned_version(REQUIREMENTS)
    workspace.remove_spent_checkpoints()
    if stage not in _BESIDE_THE_REPORT:
        _remove_report()
    trains = stage in TRAINING_STAGES and not workspace.settings.classifies
    if trains and launch.is_needed(workspace.settings.processes):
        command = ["--module", "labelwarp.project.stage", stage]
        launch.start_workers(command, workspace.settings.processes, workspace.settings.device)
    else:
        run()


def _remove_report() -> None:
    """Delete the report, which is about to be outdated. The run may fail before it writes the next."""
    for file in (PAGE, MARKDOWN, ARMS):
        file.unlink(missing_ok=True)
    shutil.rmtree(FIGURES, ignore_errors=True)


if __name__ == "__main__":
    with exit_on_bad_input():
        run_stage(sys.argv[1])
