"""Running the members of a study as DVC experiments."""

import hashlib
import json
import logging
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError
from labelwarp.files import write_bytes
from labelwarp.project.compose import compose_settings, paths_among, read_mapping, with_paths
from labelwarp.project.layout import PARAMS, RUN
from labelwarp.project.publishing import command_line, publish, result_path
from labelwarp.project.results import portable
from labelwarp.project.tools import DVC, current_commit, output_of, override_flags, require_project
from labelwarp.research.data.cache import file_stamps
from labelwarp.research.results import Result
from labelwarp.research.settings import dotted
from labelwarp.research.studies.figures import draw_study
from labelwarp.research.studies.members import Member, gather_study, members_of

log = logging.getLogger(__name__)


def run_study(
    path: Path, overrides: Mapping[str, Any], name: str | None = None, only_arms: Sequence[str] = ()
) -> Path:
    """Run the members that this commit lacks, and publish all of them under `name` or the file's."""
    require_project()
    destination, commit = result_path(name or path.stem), current_commit()
    members = members_of(read_mapping(path), path, only_arms, overrides)
    params = dict(dotted(read_mapping(PARAMS)))
    for member in members:  # a typo in the last member should not wait for the others
        compose_settings(params | member.overrides)

    runs = []
    for number, member in enumerate(members, start=1):
        log.info("Member %d of %d: %s", number, len(members), member.variant)
        runs.append(_run_member(path.stem, member, params))
    flags = [*(["--name", name] if name else []), *(word for arm in only_arms for word in ("--arm", arm))]
    command = command_line(["labelwarp", "study", portable(path.as_posix()), *flags], dict(overrides))
    publish_study(destination, members, runs, command, commit)
    return destination


def publish_study(
    destination: Path, members: Sequence[Member], runs: Sequence[Result], command: str, commit: str
) -> None:
    """Publish the runs as one result. A study with a grid also gets a figure."""
    variants: dict[str, list[Result]] = {}
    for member, run in zip(members, runs, strict=True):
        placed: Result = {**run, "study_arm": member.arm, "grid_point": member.point}
        variants.setdefault(member.variant, []).append(placed)
    result: Result = {"command": command, "commit": commit, **gather_study(variants)}
    publish(destination, result)
    if result["grid_point"]:
        write_bytes(destination.with_suffix(".png"), draw_study(result))


def _run_member(study: str, member: Member, params: Mapping[str, Any]) -> Result:
    settings = {**params, **member.overrides}
    away = {key: settings[key] for key, path in paths_among(settings) if not _travels_with_git(Path(path))}
    overrides = {**member.overrides, **with_paths(away, lambda _, path: str(Path(path).resolve()))}
    outside = [file for _, path in paths_among(away) for file in sorted([Path(path), *Path(path).rglob("*")])]

    # The commit, and all else that a finished member has to share with this one.
    inputs = json.dumps([dict(params), overrides, file_stamps(outside)], sort_keys=True)
    name = f"{study}-{hashlib.sha256(inputs.encode()).hexdigest()[:8]}"
    if _experiment(name) is None:
        command = [*DVC, "exp", "run", "--temp", "gather", "--name", name, *override_flags(overrides)]
        if subprocess.run(command, check=False).returncode or _experiment(name) is None:
            raise LabelwarpError(
                f"The member {member.variant!r} failed, for the reason above. Finished members are kept: "
                "run the study again when that is mended."
            )
    result: Result = json.loads(output_of("git", "show", f"{_experiment(name)}:{RUN.as_posix()}"))
    return result


def _travels_with_git(path: Path) -> bool:
    """Whether an experiment's copy of the project holds all that this path does."""
    if path.is_absolute() or ".." in path.parts:
        return False
    return not output_of("git", "ls-files", "--others", "--directory", "--", str(path))


def _experiment(name: str) -> str | None:
    """The commit of the experiment with this name that was run on HEAD."""
    head = output_of("git", "rev-parse", "HEAD")
    return (
        output_of("git", "for-each-ref", "--format=%(objectname)", f"refs/exps/{head[:2]}/{head[2:]}/{name}")
        or None
    )
