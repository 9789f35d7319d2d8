"""Run one stage: `python3 pipeline/run.py STAGE`.

DVC starts whichever Python is first on PATH, so this file needs only the standard library until it
has found the project's own.
"""

import os
import runpy
import subprocess
import sys
from pathlib import Path

PIPELINE = Path(__file__).resolve().parent
TRAINING_STAGES = ("pretrain-baseline", "finetune-control", "insert-warp-and-finetune")


def project_interpreter() -> "Path | None":
    """The project's `.venv`, or the Python that `labelwarp init` noted."""
    root = Path(os.environ.get("DVC_ROOT", PIPELINE.parent))
    candidates = [root / ".venv/bin/python", root / ".venv/Scripts/python.exe"]
    if (root / ".interpreter").is_file():
        candidates.append(Path((root / ".interpreter").read_text(encoding="utf-8").strip()))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def run_stage(stage: str) -> None:
    from labelwarp.project.workspace import Workspace
    from labelwarp.research.training import launch

    def run() -> None:
        runpy.run_path(str(PIPELINE / "stages" / f"{stage.replace('-', '_')}.py"))["run"](workspace)

    workspace = Workspace(stage)
    if launch.is_worker():
        with launch.joined(workspace.settings.device, workspace.checkpoint.name):
            run()
        return
    workspace.remove_spent_checkpoints()
    if stage in TRAINING_STAGES and launch.is_needed(workspace.settings.processes):
        launch.start_workers([__file__, stage], workspace.settings.processes, workspace.settings.device)
    else:
        run()


def main(stage: str) -> None:
    interpreter = project_interpreter()
    if interpreter is not None and os.environ.pop("LABELWARP_RELAUNCHED", None) is None:
        os.environ["LABELWARP_RELAUNCHED"] = "1"
        command = [str(interpreter), __file__, stage]
        if os.name == "nt":  # where exec does not wait
            sys.exit(subprocess.call(command))
        os.execv(interpreter, command)

    # An experiment's copy of the source, not the installed one, is what DVC has hashed.
    sys.path[0] = str(PIPELINE.parent / "src")
    from labelwarp.errors import exit_on_bad_input

    with exit_on_bad_input():
        run_stage(stage)


if __name__ == "__main__":
    main(sys.argv[1])
