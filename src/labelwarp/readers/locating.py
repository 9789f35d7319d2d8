"""Finding the files that a table names by a path, a bare name or an id."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import takewhile
from os.path import commonprefix
from pathlib import Path
from urllib.parse import unquote

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.find import folder_contents, images_by_folder, is_image_name
from labelwarp.readers.notes import Notes
from labelwarp.readers.roles import Entry, holds_images, holds_tables, part_in

Key = tuple[str, ...]
"""A path backwards, in one case: the file's name, its folder's, and so on."""

_SAMPLE = 200


class Locator:
    """`base` is searched, once, only if the paths do not simply start there."""

    def __init__(self, base: Path, *, fixed: bool = False) -> None:
        self.base = base
        self.folder_column: int | None = None
        """Set by `locate`, if the rows give their folders apart from their names."""
        self._starts = [base] if fixed else [base, Path(os.path.normpath(base / "..")), Path()]

    def knows(self, name: str) -> bool:
        return bool(name and self._named(name))

    def locate(
        self, entries: Sequence[Entry[str]], rows: Sequence[Sequence[str]], table: str, notes: Notes
    ) -> list[Path]:
        """Each entry's file. `rows` has its other cells. A missing file keeps its path under `base`."""
        names = [entry.image for entry in entries]
        if found := self._by_folder_column(names, rows) or self._from_a_start(names, table, notes):
            return found
        keys = [_key(name) for name in names]
        choices = self._closest(names, keys)
        # One folder that has them all settles it, unless the table itself uses a name for several photos.
        folders = [{file.parent for file in files} for files in choices if files]
        everywhere = set.intersection(*folders) if folders and len(set(keys)) == len(keys) else set()
        found = [
            _choose(files, entry, everywhere, table) if files else self.base / entry.image.replace("\\", "/")
            for files, entry in zip(choices, entries, strict=True)
        ]
        if used := sorted({file.parent for file, files in zip(found, choices, strict=True) if files}):
            notes.append(
                f"{table}: its images were found in {listed(used, 3)}. --image-folder overrides that."
            )
        return found

    def _from_a_start(self, names: Sequence[str], table: str, notes: Notes) -> list[Path] | None:
        for start in self._starts:
            looked_up = map(partial(spelling_on_disk, start), names)
            # The folders further out must hold them all, since a few names could match by chance.
            found = list(looked_up if start is self.base else takewhile(bool, looked_up))
            if any(found) and len(found) == len(names):
                if start is not self.base:
                    notes.append(
                        f"{table}: the paths start at {start.absolute()}. --image-folder overrides that."
                    )
                pairs = zip(names, found, strict=True)
                return [start / on_disk if on_disk else self._in_place(name) for name, on_disk in pairs]
        return None

    def _in_place(self, name: str) -> Path:
        """The one file at this very path, but in another case or with other accents."""
        files = [file for above, file in self._named(name) if above == _key(name)[1:]]
        return files[0] if len(files) == 1 else self.base / name.replace("\\", "/")

    def _by_folder_column(self, names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Path] | None:
        """Where bare names match several files, the column that tells most of them apart holds the folder."""
        if not names or any(len(_key(name)) > 1 for name in names[:_SAMPLE]):
            return None
        uses = Counter(names)
        if len(uses) == len(names) and spelling_on_disk(self.base, names[0]):
            return None

        def files_in(name: str, cell: str) -> list[Path]:
            folder = tuple(filter(None, _key(cell)))
            return [
                file
                for above, file in self._named(name)
                if above == folder or 0 < len(commonprefix([above, folder])) == min(len(above), len(folder))  # noqa: RUF071
            ]

        unclear = [(name, row) for name, row in zip(names, rows, strict=True) if len(self._named(name)) > 1]
        sample = unclear[:: len(unclear) // _SAMPLE + 1]
        told = Counter(
            column
            for name, row in sample
            for column, cell in enumerate(row)
            if cell and len(files_in(name, cell)) == 1
        )
        if not told or 2 * told[column := max(told, key=told.__getitem__)] < len(sample):
            return None
        found, self.folder_column = [], column
        for name, row in zip(names, rows, strict=True):
            files = [file for _, file in self._named(name)]
            files = files if len(files) == uses[name] == 1 else files_in(name, row[column])
            found.append(_only(files, name) if files else self.base / row[column].replace("\\", "/") / name)
        return found

    def _closest(self, names: Sequence[str], keys: Sequence[Key]) -> list[list[Path]]:
        """For each name, the files whose paths end most like it."""
        scored = [
            {file: len(commonprefix([key[1:], above])) for above, file in self._named(name)}  # noqa: RUF071
            for name, key in zip(names, keys, strict=True)
        ]
        best = [max(scores.values(), default=0) for scores in scored]
        usual, uses = max(1, *Counter(best).most_common(1)[0][:1]), Counter(key[0] for key in set(keys))
        return [
            # Where rows share a name, a file's folders must agree as far as those of most rows do.
            [file for file, score in scores.items() if score == top]
            if uses[key[0]] == 1 or top >= min(usual, len(key) - 1)
            else []
            for scores, top, key in zip(scored, best, keys, strict=True)
        ]

    def _named(self, cell: str) -> list[tuple[Key, Path]]:
        """The files of this name, or else those whose name a link, an upload or a spreadsheet changed."""
        name, (exact, changed) = _key(cell)[0], self._index
        earlier = (name, _key(unquote(name))[0], re.sub(r"^[0-9a-f]{8}-|\.0$", "", name))
        return next((index[each] for index in (exact, changed) for each in earlier if each in index), [])

    @cached_property
    def _index(self) -> tuple[dict[str, list[tuple[Key, Path]]], ...]:
        exact, changed = defaultdict(list), defaultdict(list)
        for above, file in self._images():
            for name in {_key(file.name.replace("\\", "_"))[0], _key(file.stem.replace("\\", "_"))[0]}:
                exact[name].append((above, file))
                # An upload keeps only a name's safe characters, and a spreadsheet drops a number's zeros.
                safe = re.sub(r"[^\w.-]", "", name.replace(" ", "_"))
                changed[re.sub(r"^0+(?=\d+(\.\w+)?$)", "", safe)].append((above, file))
        return dict(exact), dict(changed)

    def _images(self) -> Iterator[tuple[Key, Path]]:
        """Those below `base`. If it has none, those of its neighbours, where a folder's name invites that."""
        roots, parent = [(self.base, "")], self._starts[1:2]
        with suppress(LabelwarpError):
            neighbours = (name for folder in parent for name in folder_contents(folder)[0])
            is_apart = holds_tables(self.base.resolve().name)
            roots += [(parent[0] / name, name) for name in neighbours if is_apart or holds_images(name)]
        for root, prefix in roots:
            with suppress(LabelwarpError):  # no images there
                for folder, files in images_by_folder(root, []).items():
                    above = tuple(filter(None, _key("/".join((prefix, *folder)))))
                    yield from ((above, file) for file in files)
                if root is self.base:
                    return


def spelling_on_disk(start: Path | str, name: str) -> str | None:
    """How the disk spells the file `name`: as it is, with slashes, decoded, or with other accents."""

    def is_file(path: str) -> bool:  # pathlib is slower, and raises on a name that is too long
        return os.path.isfile(os.path.join(start, path))  # noqa: PTH113, PTH118

    if is_file(name):
        return name
    slashed = name.replace("\\", "/")
    forms = (
        unicodedata.normalize(form, each) for each in (slashed, unquote(slashed)) for form in ("NFC", "NFD")
    )
    return next((each for each in dict.fromkeys([slashed, *forms]) if each != name and is_file(each)), None)


def file_name(cell: str) -> str:
    """The path in a link, as labelling tools export them: `/data/local-files/?d=shelf/1%20a.jpg`."""
    if "://" not in cell and "?d=" not in cell:
        return cell
    return unquote(re.sub(r"^.*\?d=|^file://|[?#].*", "", cell))


def names_image(cell: str) -> bool:
    return is_image_name(file_name(cell))


def _key(name: str) -> Key:
    return tuple(reversed(unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")))


def _choose(files: list[Path], entry: Entry[str], everywhere: set[Path], table: str) -> Path:
    """Of files with one name: that of the row's split, of its label, or of the one folder that has all."""
    part = entry.part or part_in(Path(table).stem)[0]
    for fits in (
        lambda file: part and any(part_in(name)[0] == part for name in file.parts[-3:-1]),
        lambda file: file.parent.name == entry.label,
        lambda file: file.parent in everywhere,
    ):
        if len(files) > 1:
            files = list(filter(fits, files)) or files
    return _only(files, entry.image)


def _only(files: list[Path], name: str) -> Path:
    if len(files) > 1:
        raise LabelwarpError(
            f"{name!r} could be {listed(files, 3)}. Give --image-folder, or write the whole paths."
        )
    return files[0]
