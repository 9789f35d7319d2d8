"""A study's members (its arms, by its grid, by its seeds), and their runs gathered into one result."""

import statistics
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from labelwarp.errors import LabelwarpError, choose
from labelwarp.research.results import Measured, Result
from labelwarp.research.settings import dotted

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
