"""A project whose stages run without Git or DVC, as on a borrowed GPU machine."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from labelwarp.files import write_text
from labelwarp.project.compose import read_mapping
from labelwarp.project.layout import CODE, PARAMS, WATCHED

ROOT = Path(__file__).resolve().parents[1]
STAGES = list(read_mapping(ROOT / "dvc.yaml")["stages"])


def make_bare_project(folder: Path, params: Mapping[str, Any]) -> None:
    """`params` are dotted settings."""
    shutil.copytree(ROOT / "taxonomies", folder / "taxonomies", dirs_exist_ok=True)
    write_text(folder / "data/local/.gitkeep", "")
    defaults = {"data.path": "data/local", "taxonomy.path": "taxonomies"}
    write_text(folder / PARAMS, yaml.safe_dump(defaults | dict(params)))
    write_text(folder / WATCHED, yaml.safe_dump({"watched": []}))
    pipeline = read_mapping(ROOT / "dvc.yaml")
    for stage in pipeline["stages"].values():  # a checkpoint's name holds a digest of these
        stage["deps"] = [str(ROOT / path) if path.startswith(CODE) else path for path in stage["deps"]]
    write_text(folder / "dvc.yaml", yaml.safe_dump(pipeline))


def environment() -> dict[str, str]:
    """In which a process finds this checkout's code."""
    paths = [str(ROOT), str(ROOT / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
