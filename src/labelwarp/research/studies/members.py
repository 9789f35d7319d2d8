"""The runs of a study: its arms, by its grid, by its seeds."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from labelwarp.errors import LabelwarpError, choose
from labelwarp.research.settings import dotted

_SECTIONS = {"settings": dict, "arms": dict, "grid": dict, "seeds": list}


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
    """`study` is the content of `path`.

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
