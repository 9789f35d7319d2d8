"""The files and folders that the settings name: finding them, and having DVC notice their changes.

dvc.yaml cannot depend on a path that may be unset. So `locate` lists such paths in watched.yaml.
`configure` depends on that list's entries, and hands digests of their content on as parameters.
"""

import hashlib
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml

from labelwarp.errors import LabelwarpError, listed
from labelwarp.files import write_text
from labelwarp.project.compose import WATCHED_PATHS, flat, paths_among, relocated
from labelwarp.project.layout import PARAMS
from labelwarp.readers.answers.reading import answer_files
from labelwarp.research.settings import FREQUENCIES, Settings

log = logging.getLogger(__name__)

_SLOTS = 12  # as many as dvc.yaml reads
_MODELS = ("backbone.name", "classify.encoders")
NO_DIGESTS = dict.fromkeys(("data", "models"))


def real_project() -> Path:
    """The project itself, also for an experiment that runs in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def is_empty(path: Path) -> bool:
    return path.is_dir() and all(entry.name.startswith(".") for entry in path.iterdir())


def locate(path: str) -> str:
    """Find a path here, or else in the real project: a temporary copy holds only what Git tracks."""
    real, own = real_project() / path, Path(path)
    absent = own.resolve() != real.resolve() and (not own.exists() or is_empty(own))
    return str(real.resolve()) if absent and real.exists() and not is_empty(real) else path


def further_paths(settings: Settings, root: Path) -> list[tuple[str, str]]:
    """The key and the path of each input that dvc.yaml does not name, the images of a table included."""
    found = [(key, path) for key, path in paths_among(flat(settings), root) if key not in WATCHED_PATHS]
    for key, path in found:
        if not (root / path).exists():
            raise LabelwarpError(f"{key} is {path!r}, which does not exist. Correct it in params.yaml.")
    frequencies = settings.constraint.frequencies
    if isinstance(frequencies, str) and frequencies not in ("known", "uniform", dict(found).get(FREQUENCIES)):
        raise LabelwarpError(
            f"{FREQUENCIES} is {frequencies!r}, which is no file. Give known, uniform, a CSV file, or "
            "`name: share` lines."
        )
    found = [(key, path) for key, path in found if key != "data.image_folder"]
    tables = [settings.data.path] if settings.dataset == "folder" else []
    for table in [*tables, *(settings.data.unlabelled or ())]:
        if (root / table).is_file():
            found += [("data.path", folder) for folder in _image_folders(settings, table, root)]
    for source in tables:
        given = settings.data.answers
        files = answer_files(root / source, given if given in (None, "none") else root / str(given))
        found += [("data.path", relative_path(file, root)) for file in files]
    return found


def _image_folders(settings: Settings, table: str, root: Path) -> list[str]:
    """The outermost folders of a table's images that do not hold the project too."""
    from labelwarp.project.arguments import reading_of
    from labelwarp.readers.listing import list_images

    options = reading_of(relocated(settings, lambda path: str(root / path), root))
    try:
        entries = list_images(root / table, None, options, [])
    except LabelwarpError:  # the download stage explains
        return []
    folders = {Path(os.path.abspath(str(entry.image))).parent for entry in entries}  # noqa: PTH100
    project = root.resolve()
    common = Path(os.path.commonpath(folders)) if folders else project
    if project.is_relative_to(common):
        folders = {common / folder.relative_to(common).parts[0] for folder in folders - {common}}
    else:
        folders = {common}
    if project.is_relative_to(common) and len(folders) != 1:
        log.warning("Give the images of %s a folder of their own, so that DVC notices their edits.", table)
        return []
    return [relative_path(folder, root) for folder in folders if not project.is_relative_to(folder)]


def relative_path(path: Path, start: Path) -> str:
    """Return `path` as seen from `start`. Across the drives of Windows it stays absolute."""
    path, start = path.resolve(), start.resolve()
    return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()


def digests(settings: Settings, further: Sequence[tuple[str, str]]) -> dict[str, str | None]:
    """Hash the inputs that the stages cannot see through their own dependencies."""
    named = (settings.data.path, settings.taxonomy.path)
    data = [path for key, path in further if key not in _MODELS]
    return {
        "data": _digest([*data, *(path for path in named if locate(path) != path)]),
        "models": _digest([path for key, path in further if key in _MODELS]),
    }


def _digest(paths: Sequence[str]) -> str | None:
    whole = hashlib.sha256()
    for path in (Path(locate(path)) for path in paths):
        for file in filter(Path.is_file, sorted([path, *path.rglob("*")])):
            with file.open("rb") as content:
                whole.update(os.fsencode(file.relative_to(path).as_posix()))
                whole.update(hashlib.file_digest(content, "sha256").digest())
    return whole.hexdigest()[:16] if paths else None


def write_watched(file: Path, paths: Iterable[str]) -> None:
    """Write the further paths for DVC. Spare slots name params.yaml, on which `configure` depends anyway."""
    paths = list(dict.fromkeys(paths))
    if paths[_SLOTS:]:
        log.warning("DVC will not notice edits to %s. Join some of the folders.", listed(paths[_SLOTS:]))
    slots = [*paths, *[PARAMS.as_posix()] * _SLOTS][:_SLOTS]
    heading = "# Written by the locate stage: the further paths that params.yaml names.\n"
    write_text(file, heading + yaml.safe_dump({"watched": slots}, allow_unicode=True))


def leave_placeholders(paths: Iterable[str]) -> None:
    """Make an empty folder for each path that a temporary copy lacks, since DVC fails on a missing one."""
    for path in paths:
        if not Path(path).exists() and real_project() != Path.cwd():
            if not Path(path).resolve().is_relative_to(real_project() / ".dvc/tmp"):
                raise LabelwarpError(
                    f"{path} leads too far up for a temporary copy of the project. Give its absolute path."
                )
            Path(path).mkdir(parents=True, exist_ok=True)
