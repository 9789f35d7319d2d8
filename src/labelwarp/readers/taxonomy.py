"""From a path to a taxonomy: choose the format, read it, then apply names and aliases."""

import logging
import re
from pathlib import Path

from labelwarp.errors import LabelwarpError, choose, listed
from labelwarp.readers.taxonomy_formats import FORMATS
from labelwarp.readers.taxonomy_formats.draft import DIRECTIONS, Source
from labelwarp.readers.taxonomy_formats.side_files import read_aliases, read_names
from labelwarp.taxonomy import limits
from labelwarp.taxonomy.checks import lookalikes
from labelwarp.taxonomy.graph import Location, Taxonomy

logger = logging.getLogger(__name__)


def load(
    path: Location,
    *,
    format: str | None,
    direction: str | None,
    names: Location | None,
    aliases: Location | None,
) -> Taxonomy:
    path = Path(path)
    if not path.exists():
        raise LabelwarpError(f"There is no taxonomy at {path}. Check the path.")
    try:
        limits.require_at_most(path.stat().st_size, limits.TAXONOMY_BYTES, "bytes", "Give a smaller file.")
        source = Source(path, None if direction is None else choose(DIRECTIONS, direction, "direction"))
        draft = choose(FORMATS, format or _detect(source), "format").read(source)
        beside = _names_beside(path)
        if names is not None or beside.is_file():
            draft.labels |= read_names(Path(names or beside), draft)
        draft = draft.labelled()
        if aliases is not None:
            for node, alias in read_aliases(Path(aliases), draft):
                draft.add_alias(alias, node)
        taxonomy = draft.build()
    except LabelwarpError as error:
        named = re.search(rf"(^|\s){re.escape(str(path))}[\s:]", str(error))
        raise LabelwarpError(str(error) if named else f"{path}: {error}") from None
    if alike := lookalikes(taxonomy):
        logger.warning("%s: %s are different nodes. If they are one, spell them alike.", path, listed(alike))
    return taxonomy


def side_files(path: Path) -> list[Path]:
    """The files beside a taxonomy file that `load` reads without being told to."""
    relations = [path.with_name(name) for name in ("imp.txt", "exc.txt", "aliases.csv")]
    candidates = [_names_beside(path), *(relations if path in relations[:2] else [])]
    return [file for file in candidates if file != path and file.is_file()]


def _names_beside(path: Path) -> Path:
    return path.parent / f"{path.stem}.names.txt"


def _detect(source: Source) -> str:
    return next(name for name, form in FORMATS.items() if form.recognises(source))
