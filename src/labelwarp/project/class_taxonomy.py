"""Finding the taxonomy of a data set's classes, and refusing one that does not fit them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from labelwarp.errors import LabelwarpError, listed
from labelwarp.project.layout import SHIPPED
from labelwarp.research.settings import TaxonomySettings
from labelwarp.taxonomy import Taxonomy

log = logging.getLogger(__name__)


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
