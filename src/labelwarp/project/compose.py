"""From `params.yaml` and Hydra's groups to the resolved settings that every stage reads."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from ruamel.yaml import YAML, YAMLError

from labelwarp.errors import LabelwarpError, choose, suggestion
from labelwarp.files import write_text
from labelwarp.project.checks import check_combinations, parse_settings
from labelwarp.project.layout import GROUPS
from labelwarp.research.settings import (
    FREQUENCIES,
    MAPPINGS,
    BackboneSettings,
    Settings,
    dotted,
    upgraded_warp,
)

# dvc.yaml names these as dependencies, so they cannot inherit a value.
WATCHED_PATHS = ("data.path", "taxonomy.path")
_PATHS = (
    *WATCHED_PATHS,
    *("taxonomy.names", "taxonomy.aliases"),
    *("data.unlabelled", "data.descriptions", "data.classes", "data.image_folder"),
)
_SOMETIMES_PATHS = ("backbone.name", "classify.encoders", "data.answers", FREQUENCIES)
_LISTS = ("data.unlabelled", "classify.encoders")  # which take a single name too
DEFAULTS = dict(dotted(asdict(Settings())))


def read_mapping(path: Path) -> dict[str, Any]:
    """Read a YAML mapping in the way that DVC reads params.yaml."""
    try:
        content = YAML(typ="safe").load(path)
    except YAMLError as error:
        raise LabelwarpError(f"{path} is not valid UTF-8 YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict | None):
        raise LabelwarpError(f"{path} must hold `key: value` lines.")
    return content or {}


def with_paths(
    settings: Mapping[str, Any], change: Callable[[str, str], str], root: Path = Path()
) -> dict[str, Any]:
    """Apply `change(key, path)` to each path in the dotted settings. Returns only the keys for paths."""

    def changed(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [changed(key, each) for each in value]
        is_path = value and isinstance(value, str) and (key in _PATHS or os.path.exists(root / value))  # noqa: PTH110
        return change(key, value) if is_path else value

    return {key: changed(key, value) for key, value in settings.items() if key in _PATHS + _SOMETIMES_PATHS}


def paths_among(settings: Mapping[str, Any], root: Path = Path()) -> list[tuple[str, str]]:
    """The key and the path of each file or folder that the dotted settings name."""
    found: list[tuple[str, str]] = []

    def note(key: str, path: str) -> str:
        found.append((key, path))
        return path

    with_paths(settings, note, root)
    return found


def flat(settings: Settings) -> dict[str, Any]:
    return dict(dotted(asdict(settings)))


def relocated(settings: Settings, change: Callable[[str], str], root: Path = Path()) -> Settings:
    """A copy with `change` applied to each path."""
    copy = deepcopy(settings)
    for key, value in with_paths(flat(settings), lambda _, path: change(path), root).items():
        section, name = key.split(".")
        setattr(getattr(copy, section), name, value)
    return copy


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """`key=value` as `dvc exp run -S` reads it."""
    try:
        parsed = OverridesParser.create().parse_overrides(list(assignments))
    except HydraException:
        raise LabelwarpError(
            f"Could not read {' '.join(assignments)}. Write each one as KEY=VALUE."
        ) from None
    if swept := [override.key_or_group for override in parsed if override.is_sweep_override()]:
        raise LabelwarpError(f"{swept[0]} has several values. Put them in the study's grid.")
    values = {override.key_or_group: override.value() for override in parsed}
    return {key: value.text if isinstance(value, QuotedString) else value for key, value in values.items()}


def compose_settings(params: Mapping[str, Any]) -> Settings:
    """Layer the groups that `params` chooses, then its own values; a null value inherits."""
    overrides = _known_overrides(params)
    if overrides.get("task") == "classify":
        overrides["dataset"] = "folder"
    if "labels.fraction" in overrides:
        overrides.setdefault("labels.per_class", None)  # an inherited count would win over the fraction
    config = OmegaConf.merge(asdict(Settings()), *_layers(overrides))
    try:
        for key, value in overrides.items():
            is_text = key in _PATHS + _SOMETIMES_PATHS + MAPPINGS
            OmegaConf.update(config, key, _literal(value) if is_text else value, merge=False)
        values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        raise LabelwarpError(
            f"{error.full_key} cannot be read: {reason}. Correct it in params.yaml."
        ) from None
    settings = parse_settings(values)
    settings.head.pretrain_with = settings.head.pretrain_with or settings.head.name
    check_combinations(settings)
    return settings


def require_watched_paths(params: Mapping[str, Any], root: Path = Path()) -> None:
    values = dict(dotted(params))
    for key in WATCHED_PATHS:
        if not values.get(key) or not (root / str(values[key])).exists():
            raise LabelwarpError(
                f"{key} is {values.get(key)!r}, which does not exist. "
                f"In params.yaml, give an existing path, or the default, {DEFAULTS[key]}."
            )


def write_resolved(path: Path, settings: Settings, digests: Mapping[str, str | None]) -> None:
    """Write the settings, without those that have no effect, so that changing one reruns nothing."""
    content = asdict(settings) | {"digests": dict(digests)}
    if not settings.warp.enabled:
        content["warp"] = {"enabled": False}
    if not settings.constraint.enabled:
        content["constraint"] = {"enabled": False, "frequencies": DEFAULTS[FREQUENCIES], "unit": None}
    heading = "# Written by the configure stage. Edit params.yaml instead.\n"
    write_text(path, heading + OmegaConf.to_yaml(_literal(content)))


def read_resolved(path: Path) -> Settings:
    stored: Any = OmegaConf.to_container(OmegaConf.load(path), resolve=True)
    del stored["digests"]
    return parse_settings(stored | {"warp": upgraded_warp(stored["warp"])})


def _known_overrides(params: Mapping[str, Any]) -> dict[str, Any]:
    given = dict(dotted(params))
    warp = {key.removeprefix("warp."): given.pop(key) for key in list(given) if key.startswith("warp.")}
    overrides = {}
    for key, value in dotted(given | {"warp": upgraded_warp(warp)} if warp else given):
        inside = [name for name in DEFAULTS if name.startswith(f"{key}.")]
        if inside and value is not None:
            raise LabelwarpError(f"{key} is a section of params.yaml. Set a key in it, such as {inside[0]}.")
        if not inside and key not in DEFAULTS:
            raise LabelwarpError(f"params.yaml has the unknown key {key!r}.{suggestion(key, DEFAULTS)}")
        if value is not None:
            overrides[key] = [value] if key in _LISTS and isinstance(value, str) else value
    return overrides


def _layers(overrides: Mapping[str, Any]) -> Iterator[Any]:
    """What lies between the defaults and params.yaml, in the order that `config.yaml` describes."""
    name, preset, dataset, head, learner, backbone = (
        str(overrides.get(key, DEFAULTS[key]))
        for key in ("task", "preset", "dataset", "head.name", "learner.name", "backbone.name")
    )
    choose({file.stem: file for file in sorted(GROUPS.glob("task/*.yaml"))}, name, "task")
    with initialize_config_dir(str(GROUPS), version_base="1.3"):
        composed: Any = OmegaConf.to_container(compose("config", [f"task={name}"]))
    task = composed["task"]
    yield task["settings"]
    yield choose(task["presets"], preset, "preset")
    yield choose(composed["datasets"], dataset, "dataset")

    run = {"preset": preset, "dataset": dataset, "head": head, "learner": learner, "backbone": backbone}
    if BackboneSettings(backbone).pretrained:
        # pydantic reads `no` and `off` as false, as YAML 1.1 does.
        thawed = str(overrides.get("backbone.frozen")).lower() in ("false", "no", "off")
        run["pretrained"] = "finetuned" if thawed else "frozen"
    for recipe in task["recipes"].values():
        if all(run.get(key) in names for key, names in recipe.pop("when").items()):
            yield recipe


def _literal(value: Any) -> Any:
    """Escape the texts in a value, so that OmegaConf does not take `${...}` for a reference."""
    if isinstance(value, dict):
        return {str(key): _literal(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_literal(inner) for inner in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value
