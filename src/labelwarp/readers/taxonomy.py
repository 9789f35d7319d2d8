"""From a path to a taxonomy: choose the format, read it, apply names and aliases, and check its sense."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from labelwarp.errors import LabelwarpError, about, choose, listed, require_at_most
from labelwarp.readers import limits
from labelwarp.readers.notes import Notes, log_notes
from labelwarp.readers.options import ReadOptions
from labelwarp.readers.taxonomy_formats import EXPLICIT, FORMATS
from labelwarp.readers.taxonomy_formats.draft import DIRECTIONS, Source
from labelwarp.readers.taxonomy_formats.side_files import add_aliases, read_names
from labelwarp.taxonomy.checks import lookalikes
from labelwarp.taxonomy.graph import Taxonomy

_ID = re.compile(r"[A-Za-z]{0,3}[-_:]?\d[\d.]*|[\da-fA-F-]{16,}|\w+://.*")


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
            names = source.side_file(options.taxonomy_names or _names_beside(path))
            draft.labels |= read_names(names, draft)
            source.note(f"its ids are named by {names.path.name}. --names overrides that.")
        draft.name_ids()
        if options.taxonomy_aliases is not None:
            add_aliases(source.side_file(options.taxonomy_aliases), draft)
        taxonomy = draft.build()
        _check_sense(taxonomy, source, trusted=form in EXPLICIT or direction is not None or bool(columns))
    return taxonomy


def load_taxonomy(path: Path, **options: Any) -> Taxonomy:
    """Read with these `ReadOptions`, and log the notes."""
    notes: Notes = []
    taxonomy = read_taxonomy(path, ReadOptions(**options), notes)
    log_notes(notes)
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


def _check_sense(taxonomy: Taxonomy, source: Source, *, trusted: bool) -> None:
    """Refuse the shapes that a misreading leaves. A `trusted` reading, which was spelt out, gets notes."""
    roots = [root for root in taxonomy.roots if taxonomy.children(root)]
    leaves = Counter(leaf.rpartition("/")[2] for leaf in taxonomy.leaves if taxonomy.parents(leaf))
    if len(roots) > 2 and len(roots) >= 2 * len(leaves) and not trusted:
        raise LabelwarpError(
            f"The tree seems upside down: {listed(roots, 3)} are on top, and only {listed(leaves, 3)} at the "
            "bottom. Give --direction child-parent or parent-child to say which comes first, or --columns."
        )
    names = [leaf for leaf in leaves if not _ID.fullmatch(leaf)]
    if roots and names and all(map(_ID.fullmatch, roots)):
        found = f"the roots ({listed(roots, 3)}) look like ids."
        if len(roots) > 2 and 3 * len(roots) > 2 * len(names) and not trusted:
            raise LabelwarpError(
                f"As read, {found} Give --columns, or --direction parent-child if that is meant."
            )
        source.note(f"{found} --names gives them names, and --columns chooses other columns.", doubt=True)
    if repeated := [name for name, count in leaves.items() if count > 1]:
        source.note(
            f"under each of several parents, another class is called {listed(repeated, 5)}.", doubt=True
        )
    if alike := lookalikes(taxonomy):
        source.note(f"{listed(alike)} are different nodes. If they are one, spell them alike.", doubt=True)
