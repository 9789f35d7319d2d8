"""Which key of params.yaml stands for which argument of `labelwarp.fit`."""

from dataclasses import fields
from typing import Any

from labelwarp.keywords import Knowledge
from labelwarp.project.class_taxonomy import taxonomy_file
from labelwarp.project.compose import flat
from labelwarp.readers.options import ReadOptions
from labelwarp.research.settings import FREQUENCIES, Settings

_ELSEWHERE = {
    "taxonomy": "taxonomy.path",
    "allow_contradictions": "taxonomy.allow_contradictions",
    "frequencies": FREQUENCIES,
    "frequency_unit": "constraint.unit",
}


def key_of(argument: str) -> str:
    """Return the key of params.yaml for one of `fit`'s inputs, or for an option for reading one."""
    if argument.startswith("taxonomy_"):
        return argument.replace("_", ".", 1)
    return _ELSEWHERE.get(argument, f"data.{argument}")


def reading_of(settings: Settings) -> ReadOptions:
    values = flat(settings)
    given = {each.name: values[key_of(each.name)] for each in fields(ReadOptions)}
    return ReadOptions(**{name: value for name, value in given.items() if value is not None})


def knowledge_of(settings: Settings) -> dict[str, Any]:
    """Return `fit`'s arguments for what is known of the labels."""
    values, constraint = flat(settings), settings.constraint
    has_frequencies = constraint.enabled and constraint.frequencies != "known"  # only benchmarks' are known
    return {name: values[key_of(name)] for name in Knowledge.__annotations__} | {
        "taxonomy": taxonomy_file(settings.taxonomy),
        "unlabelled": settings.data.unlabelled or None,
        "frequencies": constraint.frequencies if has_frequencies else None,
    }


def choices_of(settings: Settings) -> dict[str, Any]:
    """The arguments of `FitOptions` that are set."""
    warp, backbone = settings.warp, settings.backbone
    choices = vars(settings.classify) | {
        "encoders": settings.classify.encoders or ([backbone.name] if backbone.pretrained else None),
        "warp": warp.form if warp.enabled else "none",
        "seed": settings.seed,
        "device": settings.device,
    }
    return {name: value for name, value in choices.items() if value is not None}
