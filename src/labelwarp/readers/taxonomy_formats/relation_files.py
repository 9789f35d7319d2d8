"""The Warping Layer's files: `child parent` lines in imp.txt, and every exclusion in exc.txt."""

from labelwarp.errors import LabelwarpError
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.readers.taxonomy_formats.edges import read_pairs
from labelwarp.readers.taxonomy_formats.side_files import add_aliases


def recognises(source: Source) -> bool:
    return source.path.is_dir() or source.path.name in ("imp.txt", "exc.txt")


def read(source: Source) -> Draft:
    folder = source.path if source.path.is_dir() else source.path.parent
    is_given = not source.path.is_dir() and source.path.name != "exc.txt"
    implications = source.path if is_given else folder / "imp.txt"
    if not implications.is_file():
        raise LabelwarpError("This folder has no imp.txt. Give a taxonomy file, or a folder with imp.txt.")
    exclusions, aliases = folder / "exc.txt", folder / "aliases.csv"
    draft = Draft(siblings_exclude=not exclusions.is_file())
    for pair in read_pairs(source.side_file(implications).lines, implications.name):
        draft.add(*reversed(pair) if source.parent_first else pair)
    if exclusions.is_file():
        draft.exclusions += read_pairs(source.side_file(exclusions).lines, exclusions.name)
        draft.nodes |= {name: None for pair in draft.exclusions for name in pair}
    if aliases.is_file():
        # This file lists the data set's classes, some of which may be in no relation.
        add_aliases(source.side_file(aliases), draft, new_nodes=True)
    return draft
