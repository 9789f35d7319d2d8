"""From `params.yaml` and Hydra's groups to the resolved settings that every stage reads."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from ruamel.yaml import YAML, YAMLError

from labelwarp.errors import LabelwarpError, choose, suggestion
from labelwarp.files import write_text
from labelwarp.project.checks import check
from labelwarp.readers.frequencies import read_frequencies
from labelwarp.research.settings import FREQUENCIES, BackboneSettings, Settings, dotted

# dvc.yaml names these as dependencies, so they cannot inherit a value.
_WATCHED_PATHS = ("data.path", "taxonomy.path")
_PATHS = (*_WATCHED_PATHS, "taxonomy.names", "taxonomy.aliases")
_SOMETIMES_PATHS = ("backbone.name", FREQUENCIES)
_DEFAULTS = dict(dotted(asdict(Settings())))

log = logging.getLogger(__name__)


def read_mapping(path: Path) -> dict[str, Any]:
    """As DVC reads params.yaml."""
    try:
        content = YAML(typ="safe").load(path)
    except YAMLError as error:
        raise LabelwarpError(f"{path} is not valid UTF-8 YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict | None):
        raise LabelwarpError(f"{path} must hold `key: value` lines.")
    return content or {}


def paths_among(settings: Mapping[str, Any]) -> dict[str, str]:
    """Those of the dotted settings that name a file or a folder."""
    texts = {key: value for key, value in settings.items() if value and isinstance(value, str)}
    return {
        key: text
        for key, text in texts.items()
        if key in _PATHS or (key in _SOMETIMES_PATHS and Path(text).exists())
    }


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


def compose_settings(params: Mapping[str, Any], groups: Path) -> Settings:
    """Layer the groups that `params` chooses, then its own values; a null value inherits."""
    overrides = _known_overrides(params)
    config = cast(DictConfig, OmegaConf.merge(Settings, *_layers(overrides, groups)))
    paths = paths_among(overrides)
    for key, value in overrides.items():
        _assign(config, key, _literal(value) if key in paths or key == FREQUENCIES else value)
    if "labels.fraction" in overrides and "labels.per_class" not in overrides:
        config.labels.per_class = None  # an inherited count would win over the user's fraction
    settings = cast(Settings, OmegaConf.to_object(config))
    settings.constraint.frequencies = _listed_frequencies(settings.constraint.frequencies)
    settings.head.pretrain_with = settings.head.pretrain_with or settings.head.name
    check(settings)
    return settings


def require_watched_paths(params: Mapping[str, Any]) -> None:
    values = dict(dotted(params))
    for key in _WATCHED_PATHS:
        if not values.get(key) or not Path(str(values[key])).exists():
            default = _DEFAULTS[key]
            raise LabelwarpError(
                f"{key} is {values.get(key)!r}, which does not exist. "
                f"In params.yaml, give an existing path, or the default, {default}."
            )


def write_resolved(path: Path, settings: Settings) -> None:
    """Leave out settings without effect, so that changing one reruns nothing."""
    content = asdict(settings)
    for addition in ("warp", "constraint"):
        if not content[addition]["enabled"]:
            content[addition] = {"enabled": False}
    heading = "# Written by the configure stage. Edit params.yaml instead.\n"
    write_text(path, heading + OmegaConf.to_yaml(_literal(content)))


def read_resolved(path: Path) -> Settings:
    return cast(Settings, OmegaConf.to_object(OmegaConf.merge(Settings, OmegaConf.load(path))))


def _known_overrides(params: Mapping[str, Any]) -> dict[str, Any]:
    overrides = {}
    for key, value in dotted(params):
        inside = [name for name in _DEFAULTS if name.startswith(f"{key}.")]
        if inside and value is not None:
            raise LabelwarpError(f"{key} is a section of params.yaml. Set a key in it, such as {inside[0]}.")
        if not inside and key not in _DEFAULTS:
            raise LabelwarpError(f"params.yaml has the unknown key {key!r}.{suggestion(key, _DEFAULTS)}")
        if value is not None:
            overrides[key] = value
    return overrides


def _layers(overrides: Mapping[str, Any], groups: Path) -> Iterator[Any]:
    """What lies between the defaults and params.yaml, in the order that `config.yaml` describes."""
    name, preset, dataset, head, learner, backbone = (
        str(overrides.get(key, _DEFAULTS[key]))
        for key in ("task", "preset", "dataset", "head.name", "learner.name", "backbone.name")
    )
    choose({file.stem: file for file in sorted(groups.glob("task/*.yaml"))}, name, "task")
    with initialize_config_dir(str(groups.resolve()), version_base="1.3"):
        composed: Any = OmegaConf.to_container(compose("config", [f"task={name}"]))
    task = composed["task"]
    yield task["settings"]
    yield choose(task["presets"], preset, "preset")
    yield choose(composed["datasets"], dataset, "dataset")

    run = {"preset": preset, "dataset": dataset, "head": head, "learner": learner, "backbone": backbone}
    if BackboneSettings(backbone).pretrained:
        # OmegaConf reads `no` and `off` as false, as YAML 1.1 does.
        thawed = str(overrides.get("backbone.frozen")).lower() in ("false", "no", "off")
        run["pretrained"] = "finetuned" if thawed else "frozen"
    for recipe in task["recipes"].values():
        if all(run.get(key) in names for key, names in recipe.pop("when").items()):
            yield recipe


def _literal(value: Any) -> Any:
    """Escaped, so that OmegaConf does not take `${...}` in a text for a reference."""
    if isinstance(value, dict):
        return {key: _literal(inner) for key, inner in value.items()}
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _listed_frequencies(frequencies: Any) -> Any:
    """A table's content, so that the stages which read Q depend on its values and not on its path."""
    if isinstance(frequencies, dict):
        return {str(name): share for name, share in frequencies.items()}
    if not isinstance(frequencies, str) or frequencies in ("known", "uniform"):
        return frequencies
    if not Path(frequencies).is_file():
        raise LabelwarpError(
            f"{FREQUENCIES} is {frequencies!r}, which is no file. Give known, uniform, a CSV file, or "
            "`name: share` lines."
        )
    if not Path(frequencies).resolve().is_relative_to(Path("taxonomies").resolve()):
        log.warning("DVC will not notice edits to %s. Keep it under taxonomies/.", frequencies)
    return read_frequencies(frequencies)


def _as_floats(value: Any) -> Any:
    """OmegaConf takes a whole number for a float everywhere but in nested lists."""
    if isinstance(value, list):
        return [_as_floats(item) for item in value]
    return float(value) if isinstance(value, int) else value


def _assign(config: DictConfig, key: str, value: Any) -> None:
    try:
        OmegaConf.update(config, key, _as_floats(value) if key.endswith(".drops") else value, merge=False)
        OmegaConf.select(config, key, throw_on_missing=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        raise LabelwarpError(f"{key} cannot be {value!r}: {reason}. Correct it in params.yaml.") from None
