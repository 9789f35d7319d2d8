"""Finding the photos that were renamed or moved, by their content."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from labelwarp.readers.answers.contents import Content, content_of, has_content, stamp_of
from labelwarp.readers.answers.journal import Journal, Sighting
from labelwarp.readers.answers.table import EditableTable


def find_moves(
    journal: Journal,
    table: EditableTable,
    key: Callable[[str], str],
    photos: Collection[str],
    nearby: Callable[[], Iterable[str]],
) -> dict[str, Sighting]:
    """For each photo that has moved, its sighting at the old path, with that row's cells.

    It is looked for among the `photos` that exist, and those `nearby`.
    """
    lost, settled = defaultdict(list), set()
    for (photo, digest), sighting in journal.by_content.items():
        if sighting.moved:
            continue
        cells = table.cells(photo) if photo in table else None
        if not has_content(photo, sighting.content):
            is_its_row = cells and photo not in photos and sighting == journal.sightings[photo]
            lost[digest].append(sighting._replace(cells=cells) if cells and is_its_row else sighting)
        elif cells and (cells.state or cells.label != sighting.given):
            settled.add(photo)

    def may_be_new(photo: str, content: Content, sighting: Sighting) -> bool:
        """A twin that was there before the answer is another photo, and was not moved there."""
        last = journal.sightings.get(photo)
        return (
            photo not in table
            or content.inode == sighting.content.inode
            or journal.added.get(photo, -1) >= journal.number(key(sighting.path))
            or bool(last and (last.moved or last.content.digest != content.digest))
        )

    sizes, moves = {each.content.size for same in lost.values() for each in same}, {}
    for photo in dict.fromkeys([*photos, *nearby()]) if lost else ():
        stamp = None if photo in settled else stamp_of(photo)
        if stamp and stamp[0] in sizes and (content := content_of(photo)):
            same = [each for each in lost[content.digest] if may_be_new(photo, content, each)]
            if same:
                moves[photo] = max(reversed(same), key=lambda each: Path(each.path).name == Path(photo).name)
                lost[content.digest].remove(moves[photo])
    return moves


def is_backup(photo: str, sighting: Sighting) -> bool:
    """Whether `photo` is a kept copy of the sighted one, which may then have been edited in place."""
    stem, old, stamp = Path(photo).stem, Path(sighting.path).stem, stamp_of(photo)
    has_suffix = stem.startswith(old) and stem[len(old) :][:1] in tuple(" _-.(~")
    return has_suffix or not stamp or stamp[2] != sighting.content.inode
