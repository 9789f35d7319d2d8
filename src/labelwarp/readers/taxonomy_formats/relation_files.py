"""The Warping Layer's files: `child parent` lines in imp.txt, and every exclusion in exc.txt."""

from labelwarp.errors import LabelwarpError
from labelwarp.readers.file import File
from labelwarp.readers.taxonomy_formats.draft import Draft, Source
from labelwarp.readers.taxonomy_formats.edges import read_pairs
from labelwarp.readers.taxonomy_formats.side_files import read_aliases


def recognises(source: Source) -> bool:
    return source.path.is_dir() or source.path.name in ("imp.txt", "exc.txt")


def read(source: Source) -> Draft:
    folder = source.path if source.path.is_dir() else source.path.parent
    implications = (
        folder / "imp.txt" if source.path.is_dir() or source.path.name == "exc.txt" else source.path
    )
    if not implications.is_file():
        raise LabelwarpError("This folder has no imp.txt. Give a taxonomy file, or a folder with imp.txt.")
    exclusions, aliases = folder / "exc.txt", folder / "aliases.csv"
    draft = Draft(siblings_exclude=not exclusions.is_file())
    for first, second in read_pairs(
        File(implications, source.encoding, source.notes).lines, implications.name
    ):
        child, parent = (second, first) if source.parent_first else (first, second)
        draft.add(child, parent)
    if exclusions.is_file():
        draft.exclusions += read_pairs(File(exclusions, source.encoding, source.notes).lines, exclusions.name)
        draft.nodes |= {name: None for pair in draft.exclusions for name in pair}
    if aliases.is_file():
        # This file lists the data set's classes, some of which may be in no relation.
        for node, alias in read_aliases(File(aliases, source.encoding, source.notes), draft, new_nodes=True):
            draft.add(node)
            draft.add_alias(alias, node)
    return draft
