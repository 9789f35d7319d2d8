"""A study's members (its arms, by its grid, by its seeds), run as DVC experiments and joined as a result."""

import hashlib
import json
import logging
import statistics
import subprocess
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from labelwarp.errors import LabelwarpError, choose
from labelwarp.files import write_bytes
from labelwarp.project.compose import compose_settings, paths_among, read_mapping, with_paths
from labelwarp.project.layout import PARAMS, RUN
from labelwarp.project.publishing import command_line, publish, result_path
from labelwarp.project.results import portable
from labelwarp.project.tools import DVC, current_commit, output_of, override_flags, require_project
from labelwarp.research.data.cache import file_stamps
from labelwarp.research.report.study_figures import draw_study
from labelwarp.research.results import Measured, Result
from labelwarp.research.settings import dotted

log = logging.getLogger(__name__)

_SECTIONS = {"settings": dict, "arms": dict, "grid": dict, "seeds": list}
_OF_EACH_MEMBER = ("protocol", "kept_steps", "arms", "differences", "minutes", "curves", "commit", "hardware")
_IN_NO_TABLE = ("format_version", "versions", "stage_seconds", "delta_sweep")


class Member(NamedTuple):
    variant: str  # the arm and the grid's point; members of one variant differ only in their seed
    overrides: dict[str, Any]
    arm: str
    point: dict[str, Any]


def members_of(
    study: Mapping[str, Any],
    path: Path,
    only_arms: Sequence[str] = (),
    given: Mapping[str, Any] | None = None,
) -> list[Member]:
    """List the runs of `study`, which is the content of the file `path`.

    `given` overrides every member. A key of the grid in it replaces that key's values, and a `seed` in it
    or in an arm replaces the seeds.
    """
    given = dict(given or {})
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
    for (name, arm), values in product(arms.items(), product(*grid.values())):
        point = dict(zip(grid, values, strict=True))
        variant = " ".join([str(name), *(f"{key}={value}" for key, value in point.items())]).strip()
        overrides = dict(dotted(study.get("settings", {}))) | dict(dotted(arm or {})) | given | point
        own_seed = "seed" in given or "seed" in (arm or {}) or "seeds" not in study
        for seed in [{}] if own_seed else [{"seed": seed} for seed in study["seeds"]]:
            members.append(Member(variant or path.stem, overrides | seed, str(name), point))
    return members


def gather_study(runs: Mapping[str, Sequence[Result]]) -> Result:
    """Join a study's runs into one result. It is that of the first variant, with all under `variants`."""
    variants = {name: _over_seeds(seeds) for name, seeds in runs.items()}
    first = next(iter(variants.values()))
    if len(variants) == 1:
        return first
    brief = {name: _only(variant, variant.keys() - _IN_NO_TABLE) for name, variant in variants.items()}
    return {**first, "variants": brief}


def _over_seeds(runs: Sequence[Result]) -> Result:
    if len(runs) == 1:
        return runs[0]
    measured = [Measured(arms=run["arms"], differences=run["differences"]) for run in runs]
    means: Measured = _combine(measured, statistics.fmean)
    minutes = [run["minutes"] for run in runs if run["minutes"] is not None]
    return {
        **runs[0],
        **means,
        "minutes": round(sum(minutes), 1) if len(minutes) == len(runs) else None,
        "seeds": [run["settings"]["seed"] for run in runs],
        "seed_spread": _combine(measured, statistics.stdev),
        "members": [_only(run, _OF_EACH_MEMBER) for run in runs],
    }


def _only(result: Result, keys: Container[str]) -> Any:
    return {key: value for key, value in result.items() if key in keys}


def _combine(trees: Sequence[Any], statistic: Callable[[Sequence[float]], float]) -> Any:
    """The statistic of each number that all the trees have."""
    if isinstance(trees[0], dict):
        shared = [key for key in trees[0] if all(tree.get(key) is not None for tree in trees)]
        return {key: _combine([tree[key] for tree in trees], statistic) for key in shared}
    return round(statistic(trees), 4)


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
