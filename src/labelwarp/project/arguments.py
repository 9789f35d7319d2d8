"""From params.yaml to the library's arguments: those of `labelwarp.fit`, and the taxonomy of a data set."""

import logging
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError, listed
from labelwarp.keywords import Knowledge
from labelwarp.project.compose import flat
from labelwarp.project.layout import SHIPPED
from labelwarp.readers.options import ReadOptions
from labelwarp.research.settings import FREQUENCIES, ClassifySettings, Settings, TaxonomySettings
from labelwarp.taxonomy import Taxonomy

log = logging.getLogger(__name__)

_ELSEWHERE = {
    "taxonomy": "taxonomy.path",
    "allow_contradictions": "taxonomy.allow_contradictions",
    "frequencies": FREQUENCIES,
    "frequency_unit": "constraint.unit",
    "warp": "warp.form",
    "seed": "seed",
    **{each.name: f"classify.{each.name}" for each in fields(ClassifySettings)},
}


def key_of(argument: str) -> str:
    """Return the key of params.yaml for one of `fit`'s keywords."""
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


def class_taxonomy(classes: Sequence[str], settings: TaxonomySettings) -> Taxonomy:
    file = taxonomy_file(settings)
    if file is None:
        if any("/" in name for name in classes):
            log.info("The nesting of the class folders is the taxonomy.")
            return Taxonomy.from_paths(name.split("/") for name in classes)
        log.warning(
            "There is no taxonomy, so the classes are flat and +T changes nothing. See taxonomy.path."
        )
        return Taxonomy.flat(classes)

    taxonomy = Taxonomy.load(
        file,
        format=settings.format,
        direction=settings.direction,
        names=settings.names,
        aliases=settings.aliases,
    )
    taxonomy.match(classes)
    if problems := taxonomy.problems():
        found = f"{file} contradicts itself: {listed(problems, most=3)}"
        if not settings.allow_contradictions:
            raise LabelwarpError(f"{found}\nCorrect it, or set taxonomy.allow_contradictions to true.")
        log.warning("%s", found)
    return taxonomy


def taxonomy_file(settings: TaxonomySettings) -> Path | None:
    """Find the taxonomy: `path` itself, or the data set's own file in that folder."""
    path = Path(settings.path)
    if path.is_file() or (path / "imp.txt").is_file():
        return path
    if settings.name is None:
        return None
    name = f"{settings.name}.yaml"
    for folder in (path, SHIPPED / "taxonomies"):
        if (folder / name).is_file():
            return folder / name
    raise LabelwarpError(f"{path} holds neither {name} nor imp.txt. Set taxonomy.path to a taxonomy.")
