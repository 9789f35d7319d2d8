"""A study: named arms, a grid and seeds, each member run as a DVC experiment."""

import hashlib
import json
import logging
import statistics
import subprocess
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from labelwarp.errors import LabelwarpError, choose
from labelwarp.files import atomic_path
from labelwarp.project.compose import compose_settings, dotted, read_mapping
from labelwarp.project.publishing import command_line, publish, result_path
from labelwarp.project.results import paths_among, portable
from labelwarp.project.tools import DVC, current_commit, output_of, override_flags, require_project
from labelwarp.project.workspace import GROUPS, PARAMS, RUN
from labelwarp.research.data.cache import file_stamps
from labelwarp.research.report.study_figure import draw_study
from labelwarp.research.report.text import Result

_SECTIONS = {"settings": dict, "arms": dict, "grid": dict, "seeds": list}
_OF_EACH_MEMBER = ("protocol", "kept_steps", "arms", "differences", "minutes")
_IN_NO_TABLE = ("format_version", "versions", "stage_seconds", "delta_sweep")

log = logging.getLogger(__name__)


class Member(NamedTuple):
    variant: str  # the arm and the grid's point; members of one variant differ only in their seed
    overrides: dict[str, Any]
    arm: str
    point: dict[str, Any]


def read_study(
    path: Path, only_arms: Sequence[str] = (), given: Mapping[str, Any] | None = None
) -> list[Member]:
    """`given` overrides every member. Its `seed` replaces the seeds, and a key of the grid its values."""
    given = dict(given or {})
    study = read_mapping(path)
    if not study:
        raise LabelwarpError(f"{path} is empty. Give it any of {', '.join(_SECTIONS)}.")
    for section, content in study.items():
        if not isinstance(content, choose(_SECTIONS, section, f"section of {path},")) or not content:
            raise LabelwarpError(
                f"{section} in {path} must be a {_SECTIONS[section].__name__} that is not empty."
            )
    grid = dict(dotted(study.get("grid", {})))
    for key in grid.keys() & given.keys():
        values = given.pop(key)
        grid[key] = values if isinstance(values, list) else [values]
    seeds = [given.pop("seed")] if "seed" in given else study.get("seeds", [None])
    if not all(isinstance(values, list) and values for values in grid.values()):
        raise LabelwarpError(
            f"Each key of the grid in {path} needs a list of values, as in `warp.delta: [5, 50]`."
        )
    arms = study.get("arms", {"": None})
    if not all(isinstance(arm, dict | None) for arm in arms.values()):
        raise LabelwarpError(f"Each arm in {path} needs settings, as in `ridge: {{head.name: ridge}}`.")
    if only_arms:
        named = {str(name): arm for name, arm in arms.items()}
        arms = {name: choose(named, name, f"arm of {path},") for name in only_arms}

    members = []
    for (name, arm), values, seed in product(arms.items(), product(*grid.values()), seeds):
        point = dict(zip(grid, values, strict=True))
        variant = " ".join([str(name), *(f"{key}={value}" for key, value in point.items())]).strip()
        overrides = dict(dotted(study.get("settings", {}))) | dict(dotted(arm or {})) | given | point
        overrides |= {} if seed is None else {"seed": seed}
        members.append(Member(variant or path.stem, overrides, str(name), point))
    return members


def run_study(
    path: Path, overrides: Mapping[str, Any], name: str | None = None, only_arms: Sequence[str] = ()
) -> Path:
    """Run the members that this commit lacks, and publish all of them under `name` or the file's.

    A study with a grid also gets a figure, beside its result.
    """
    require_project()
    destination, commit = result_path(name or path.stem), current_commit()
    members = read_study(path, only_arms, overrides)
    params = dict(dotted(read_mapping(PARAMS)))
    for member in members:  # a typo in the last member should not wait for the others
        compose_settings(params | member.overrides, GROUPS)

    runs: dict[str, list[Result]] = {}
    for number, member in enumerate(members, start=1):
        log.info("Member %d of %d: %s", number, len(members), member.variant)
        run = _run_member(path.stem, member, params)
        runs.setdefault(member.variant, []).append(
            run | {"study_arm": member.arm, "grid_point": member.point}
        )
    flags = [*(["--name", name] if name else []), *(word for arm in only_arms for word in ("--arm", arm))]
    command = command_line(["labelwarp", "study", portable(path.as_posix()), *flags], dict(overrides))
    result = {"command": command, "commit": commit, **gather_study(runs)}
    publish(destination, result)
    if result["grid_point"]:
        with atomic_path(destination.with_suffix(".png")) as partial:
            partial.write_bytes(draw_study(result))
    return destination


def gather_study(runs: Mapping[str, Sequence[Result]]) -> Result:
    """Shaped like the result of one run, that of the first variant; several are kept under `variants`."""
    variants = {name: _over_seeds(seeds) for name, seeds in runs.items()}
    first = next(iter(variants.values()))
    if len(variants) == 1:
        return first
    brief = {
        name: {key: variant[key] for key in variant if key not in _IN_NO_TABLE}
        for name, variant in variants.items()
    }
    return {**first, "variants": brief}


def _over_seeds(runs: Sequence[Result]) -> Result:
    if len(runs) == 1:
        return runs[0]
    measured = [{key: run[key] for key in ("arms", "differences")} for run in runs]
    return {
        **runs[0],
        **_combine(measured, statistics.fmean),
        "minutes": round(sum(run["minutes"] for run in runs), 1),
        "seeds": [run["settings"]["seed"] for run in runs],
        "seed_spread": _combine(measured, statistics.stdev),
        "members": [{key: run[key] for key in _OF_EACH_MEMBER} for run in runs],
    }


def _combine(trees: Sequence[Any], statistic: Callable[[Sequence[float]], float]) -> Any:
    """The statistic of each number that all the trees have."""
    if isinstance(trees[0], dict):
        shared = [key for key in trees[0] if all(tree.get(key) is not None for tree in trees)]
        return {key: _combine([tree[key] for tree in trees], statistic) for key in shared}
    return round(statistic(trees), 4)


def _run_member(study: str, member: Member, params: Mapping[str, Any]) -> Result:
    overrides, outside = dict(member.overrides), []
    for key, path in paths_among({**params, **overrides}).items():
        if not _travels_with_git(Path(path)):
            overrides[key] = str(Path(path).resolve())
            outside += sorted([Path(path), *Path(path).rglob("*")])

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
