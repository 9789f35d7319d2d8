"""`labelwarp init`: a ready project, with Git, DVC and a first commit."""

import shutil
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from labelwarp.errors import LabelwarpError
from labelwarp.files import write_text
from labelwarp.project.compose import (
    DEFAULTS,
    WATCHED_PATHS,
    compose_settings,
    paths_among,
    read_mapping,
    with_paths,
    write_resolved,
)
from labelwarp.project.first_settings import first_settings
from labelwarp.project.inputs import NO_DIGESTS, further_paths, relative_path, write_watched
from labelwarp.project.layout import CODE, PARAMS, REQUIREMENTS, RESOLVED, SHIPPED, WATCHED
from labelwarp.project.requirements import files_under, pin
from labelwarp.project.tools import output_of
from labelwarp.readers.taxonomy import side_files

_COPIED = {
    **{path: path for path in (".dvc/config", ".dvc/.gitignore", ".dvcignore", "params.yaml")},
    "pipeline/project/README.md": "README.md",
    "pipeline/project/gitignore": ".gitignore",
    "pipeline/project/gitattributes": ".gitattributes",
}
_LAUNCHERS = ("pipeline/run", "pipeline/run.cmd")
# What is known of the classes is small, and goes under Git. Images and encoders stay where they are.
_OWN = Path("taxonomies/own")
_KEPT = ("taxonomy.", "constraint.frequencies", "data.descriptions", "data.classes")


def create_project(folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the dotted settings, then make the whole project or nothing. Returns those of params.yaml."""
    folder = folder.resolve()
    _require_room(folder)
    for key, path in paths_among(given):
        if key in ("data.path", "data.unlabelled") and folder.is_relative_to(Path(path).resolve()):
            raise LabelwarpError(f"{folder} lies inside the images. Make the project beside them.")
    params = first_settings(given)
    further = further_paths(compose_settings(params), Path())

    existed = folder.exists()
    draft = folder / f".{uuid.uuid4().hex[:8]}.partial"

    def placed(key: str, path: str) -> str:
        # A folder of descriptions may lie among the images, or hold some.
        if key.startswith(_KEPT) and (Path(path).is_file() or key == "taxonomy.path"):
            return _keep(key, Path(path), draft)
        return relative_path(Path(path), folder)

    try:
        for source, name in _COPIED.items():
            _copy(SHIPPED / source, draft / name)
        params |= with_paths(params, placed)
        for key in WATCHED_PATHS:
            if key not in params:
                write_text(draft / DEFAULTS[key] / ".gitkeep", "")
        _edit_params(draft / PARAMS, params)
        write_resolved(draft / RESOLVED, compose_settings(read_mapping(draft / PARAMS)), NO_DIGESTS)
        write_watched(draft / WATCHED, (placed(key, path) for key, path in further))
        install_pipeline(draft)
        _commit(draft)
        for entry in draft.iterdir():
            entry.rename(folder / entry.name)
    except OSError as error:
        raise LabelwarpError(
            f"Could not make the project {folder}: {error.strerror}. Make room, or name another folder."
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if not existed and folder.exists() and not any(folder.iterdir()):
            folder.rmdir()
    return params


def install_pipeline(project: Path) -> str:
    """Write the launchers and dvc.yaml, whose stages depend on the requirements in place of the source.

    Returns the line of the requirements that names labelwarp.
    """
    for name in _LAUNCHERS:
        _copy(SHIPPED / name, project / name)
    (project / _LAUNCHERS[0]).chmod(0o755)
    pipeline = read_mapping(SHIPPED / "dvc.yaml")
    for stage in pipeline["stages"].values():
        stage["deps"] = [REQUIREMENTS.name, *(path for path in stage["deps"] if not path.startswith(CODE))]
    _editor().dump(pipeline, project / "dvc.yaml")
    # For the launcher: DVC does not tell a stage which Python it runs in.
    write_text(project / ".interpreter", sys.executable + "\n")
    return pin(project)


def _require_room(folder: Path) -> None:
    """Refuse a folder that is not empty. Hidden entries of other tools, such as `.venv`, may be there."""
    ours = {".git", ".interpreter", *(Path(path).parts[0] for path in _COPIED.values())}
    if folder.is_file() or any(entry.name in ours or entry.name[0] != "." for entry in folder.glob("*")):
        raise LabelwarpError(f"{folder} exists and is not an empty folder. Name a new one.")


def _copy(source: Path, destination: Path) -> None:
    """Copy a file or a folder, and stop at the first fault. `copytree` would go on, and list them all."""
    for file in files_under(source):
        (copy := destination / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _keep(key: str, path: Path, project: Path) -> str:
    """Copy a file about the classes into the project. Each kind gets a folder, since two may share a name."""
    home = _OWN if key.startswith("taxonomy.") else _OWN / key.partition(".")[2]
    for file in (path, *(side_files(path) if key == "taxonomy.path" else ())):
        _copy(file, project / home / file.resolve().name)
    return (home / path.resolve().name).as_posix()


def _editor() -> YAML:
    yaml = YAML()  # keeps the comments
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def _edit_params(path: Path, values: Mapping[str, Any]) -> None:
    yaml = _editor()
    params = yaml.load(path)
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        if isinstance(value, list):  # on one line, beside its comment
            value = yaml.seq(value)
            value.fa.set_flow_style()
        (params.setdefault(section, {}) if section else params)[name] = value
    yaml.dump(params, path)


def _commit(project: Path) -> None:
    output_of("git", "init", "--quiet", folder=project)
    output_of("git", "add", "--all", folder=project)
    output_of("git", "add", "--chmod=+x", _LAUNCHERS[0], folder=project)  # Windows has no such mode
    known = output_of("git", "config", "--default", "", "user.email", folder=project)
    identity = () if known else ("-c", "user.name=labelwarp", "-c", "user.email=labelwarp@localhost")
    output_of("git", *identity, "commit", "--quiet", "--message", "Start a labelwarp project", folder=project)
