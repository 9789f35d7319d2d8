"""From a path to a taxonomy: choose the format, read it, apply names and aliases, and check its sense."""

from pathlib import Path

from labelwarp.errors import LabelwarpError, about, choose, require_at_most
from labelwarp.readers import limits
from labelwarp.readers.file import File
from labelwarp.readers.notes import Notes
from labelwarp.readers.options import ReadOptions
from labelwarp.readers.taxonomy_formats import EXPLICIT, FORMATS
from labelwarp.readers.taxonomy_formats.draft import DIRECTIONS, Source
from labelwarp.readers.taxonomy_formats.sense import check_sense
from labelwarp.readers.taxonomy_formats.side_files import read_aliases, read_names
from labelwarp.taxonomy.graph import Taxonomy


def read_taxonomy(path: Path, options: ReadOptions, notes: Notes) -> Taxonomy:
    if not path.exists():
        raise LabelwarpError(f"There is no taxonomy at {path}. Check the path.")
    with about(path):
        require_at_most(path.stat().st_size, limits.TAXONOMY_BYTES, "bytes", "Give a smaller file.")
        direction, columns = options.taxonomy_direction, options.taxonomy_columns or ()
        parent_first = None if direction is None else choose(DIRECTIONS, direction, "direction")
        columns = columns.split(",") if isinstance(columns, str) else list(map(str, columns))
        source = Source(path, options.encoding, notes, parent_first, columns)
        form = options.taxonomy_format or _recognised(source)
        if columns and form not in ("table", "records"):
            raise LabelwarpError(f"--columns goes with a table or records, and this is read as {form}.")
        if not options.taxonomy_format:
            source.note(f"read as {form}. --format overrides that.")
        draft = choose(FORMATS, form, "format").read(source)
        if options.taxonomy_names or _names_beside(path).is_file():
            names = File(Path(options.taxonomy_names or _names_beside(path)), options.encoding, notes)
            draft.labels |= read_names(names, draft)
            source.note(f"its ids are named by {names.path.name}. --names overrides that.")
        draft = draft.labelled()
        if options.taxonomy_aliases is not None:
            for node, alias in read_aliases(
                File(Path(options.taxonomy_aliases), options.encoding, notes), draft
            ):
                draft.add_alias(alias, node)
        taxonomy = draft.build()
        check_sense(taxonomy, source, trusted=form in EXPLICIT or direction is not None or bool(columns))
    return taxonomy


def side_files(path: Path) -> list[Path]:
    """The files beside a taxonomy file that are read without being named."""
    relations = [path.with_name(name) for name in ("imp.txt", "exc.txt", "aliases.csv")]
    candidates = [_names_beside(path), *(relations if path in relations[:2] else [])]
    return [file for file in candidates if file != path and file.is_file()]


def _names_beside(path: Path) -> Path:
    return path.parent / f"{path.stem}.names.txt"


def _recognised(source: Source) -> str:
    if source.columns and not source.path.is_dir():
        return "records" if source.is_document else "table"
    if name := next((name for name, form in FORMATS.items() if form.recognises(source)), None):
        return name
    raise LabelwarpError(
        f"This is none of the forms that we read: {', '.join(FORMATS)}. "
        "Save it as a table of parent and child, or give its --format."
    )
