"""From `params.yaml` and Hydra's groups to the resolved settings that every stage reads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from labelwarp.config.checks import check
from labelwarp.config.schema import BackboneSettings, Settings
from labelwarp.errors import LabelwarpError, choose, suggestion
from labelwarp.files import write_text

_GROUPS = ("task", "preset", "dataset")
# dvc.yaml names these as dependencies, so they cannot inherit a value.
_WATCHED_PATHS = ("data.path", "taxonomy.path")


def dotted(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of a nested mapping, as (`a.b`, value)."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def read_mapping(path: Path) -> dict[str, Any]:
    try:
        content = OmegaConf.to_container(OmegaConf.load(path))
    except (YAMLError, OmegaConfBaseException, UnicodeError) as error:
        raise LabelwarpError(f"{path} is not valid UTF-8 YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise LabelwarpError(f"{path} must hold `key: value` lines.")
    return cast(dict[str, Any], content)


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
    ConfigStore.instance().store(name="schema", node=Settings)
    with initialize_config_dir(str(groups.resolve()), version_base="1.3"):
        config = compose("config", _group_choices(overrides, groups))
    for key, value in overrides.items():
        _assign(config, key, value)
    settings = cast(Settings, OmegaConf.to_object(config))
    check(settings)
    return settings


def require_watched_paths(params: Mapping[str, Any]) -> None:
    values = dict(dotted(params))
    for key in _WATCHED_PATHS:
        if not values.get(key) or not Path(str(values[key])).exists():
            default = dict(dotted(asdict(Settings())))[key]
            raise LabelwarpError(
                f"{key} is {values.get(key)!r}, which does not exist. "
                f"In params.yaml, give an existing path, or the default, {default}."
            )


def write_resolved(path: Path, settings: Settings) -> None:
    """Leave out settings without effect, so that changing one reruns nothing."""
    content = asdict(settings)
    if not settings.warp.enabled:
        content["warp"] = {"enabled": False}
    write_text(
        path, "# Written by the configure stage. Edit params.yaml instead.\n" + OmegaConf.to_yaml(content)
    )


def read_resolved(path: Path) -> Settings:
    return cast(Settings, OmegaConf.to_object(OmegaConf.merge(Settings, OmegaConf.load(path))))


def _known_overrides(params: Mapping[str, Any]) -> dict[str, Any]:
    known = [key for key, _ in dotted(asdict(Settings()))]
    overrides = {}
    for key, value in dotted(params):
        inside = [name for name in known if name.startswith(f"{key}.")]
        if inside and value is not None:
            raise LabelwarpError(f"{key} is a section of params.yaml. Set a key in it, such as {inside[0]}.")
        if not inside and key not in known:
            raise LabelwarpError(f"params.yaml has the unknown key {key!r}.{suggestion(key, known)}")
        if value is not None:
            overrides[key] = value
    return overrides


def _group_choices(overrides: Mapping[str, Any], groups: Path) -> list[str]:
    defaults = Settings()
    choices = {group: str(overrides.get(group, getattr(defaults, group))) for group in _GROUPS}
    for group, name in choices.items():
        choose({file.stem: file for file in sorted((groups / group).glob("*.yaml"))}, name, group)

    backbone = BackboneSettings(str(overrides.get("backbone.name", defaults.backbone.name)))
    if backbone.pretrained:
        choices["backbone"] = "frozen" if overrides.get("backbone.frozen", True) else "finetuned"

    # A recipe holds what a preset changes for one data set, or for one head or backbone on it.
    stem = f"{choices['preset']}-{choices['dataset']}"
    names = [stem, f"{stem}-{overrides.get('head.name', defaults.head.name)}", f"{stem}-{backbone.name}"]
    recipes = [name for name in names if (groups / "recipe" / f"{name}.yaml").is_file()]
    choices["recipe"] = f"[{','.join(recipes)}]"
    return [f"{group}@_global_={name}" for group, name in choices.items()]


def _assign(config: DictConfig, key: str, value: Any) -> None:
    try:
        OmegaConf.update(config, key, value, merge=False)
        OmegaConf.select(config, key, throw_on_missing=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        raise LabelwarpError(f"{key} cannot be {value!r}: {reason}. Correct it in params.yaml.") from None
