"""One member of `checks.studies`, in its bare project: `python -m checks.member`."""

import shutil
from pathlib import Path

from checks.bare_project import STAGES
from labelwarp.errors import exit_on_bad_input
from labelwarp.locks import exclusive
from labelwarp.project.compose import read_mapping
from labelwarp.project.stage import TRAINING_STAGES, run_stage
from labelwarp.project.workspace import Workspace


def train_once(stage: str) -> None:
    """Members that give a stage the same inputs share its outputs, as DVC's run cache lets them."""
    workspace = Workspace(stage)
    kept = workspace.cache / "trained" / workspace.checkpoint.stem
    outputs = [Path(path) for path in read_mapping(Path("dvc.yaml"))["stages"][stage]["outs"]]
    with exclusive(kept.with_suffix(".lock"), f"running {stage}"):
        if not kept.exists():
            run_stage(stage)
            _copy(outputs, Path(), partial := kept.with_suffix(".partial"))
            partial.rename(kept)
    _copy(outputs, kept, Path())


def _copy(files: list[Path], source: Path, destination: Path) -> None:
    for file in files:
        (destination / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, destination / file)


if __name__ == "__main__":
    with exit_on_bad_input():
        for stage in STAGES[: STAGES.index("gather") + 1]:
            (train_once if stage in TRAINING_STAGES else run_stage)(stage)
