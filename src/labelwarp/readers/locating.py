"""Finding the files that a table names by a path, a bare name or an id."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from os.path import commonprefix
from pathlib import Path
from urllib.parse import unquote

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.find import images_by_folder, is_image_name
from labelwarp.readers.notes import Notes
from labelwarp.readers.roles import Entry, part_in

Key = tuple[str, ...]
"""A path backwards, in one case: the file's name, its folder's, and so on."""


class Locator:
    """`base` is searched, once, only if the paths do not simply start there."""

    def __init__(self, base: Path, *, fixed: bool = False) -> None:
        self.base = base
        self._starts = [base] if fixed else [base, Path(os.path.normpath(base / "..")), Path()]

    def knows(self, name: str) -> bool:
        return bool(name) and _key(name)[0] in self._by_name

    def locate(self, entries: Sequence[Entry[str]], table: str, notes: Notes) -> list[Path]:
        """A file that is nowhere keeps its path under `base`, and is reported with the damaged ones."""
        names = [entry.image.replace("\\", "/") for entry in entries]
        for start in self._starts:
            # The folders further out must hold them all, since a few names could match by chance.
            exist = (os.path.isfile(start / name) for name in names)  # noqa: PTH113
            if (any if start is self.base else all)(exist):
                if start is not self.base:
                    notes.append(
                        f"{table}: the paths start at {start.absolute()}. --image-folder overrides that."
                    )
                return [start / name for name in names]
        keys = [_key(name) for name in names]
        uses = Counter(key[0] for key in set(keys))
        choices = [self._closest(key, shared=uses[key[0]] > 1) for key in keys]
        everywhere = set.intersection(
            *[{file.parent for file in files} for files in choices if files] or [set()]
        )
        found = [
            _choose(files, entry, everywhere, table) if files else self.base / name
            for files, entry, name in zip(choices, entries, names, strict=True)
        ]
        if folders := sorted({file.parent for file, files in zip(found, choices, strict=True) if files}):
            notes.append(
                f"{table}: its images were found in {listed(folders, 3)}. --image-folder overrides that."
            )
        return found

    def _closest(self, key: Key, shared: bool) -> list[Path]:
        """The files whose paths end most like `key`. Where rows share a name, the folders must agree too."""
        scores = {}
        for above, file in self._by_name.get(key[0], ()):
            same = len(commonprefix([key[1:], above]))  # noqa: RUF071
            if not shared or same == len(key) - 1 or same > 0:
                scores[file] = same
        best = max(scores.values(), default=0)
        return [file for file, score in scores.items() if score == best]

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Key, Path]]]:
        index = defaultdict(list)
        with suppress(LabelwarpError):  # no images there
            for folder, files in images_by_folder(self.base, []).items():
                above = _key("/".join(folder)) if folder else ()
                for file in files:
                    for name in (file.name, file.stem):
                        index[_key(name)[0]].append((above, file))
        return dict(index)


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
    if len(files) > 1:
        raise LabelwarpError(
            f"{entry.image!r} could be {listed(files, 3)}. Give --image-folder, or write the whole paths."
        )
    return files[0]
