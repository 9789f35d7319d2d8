"""Copying or linking photos into a folder for each answer. Nothing is moved or overwritten."""

import filecmp
import itertools
import logging
import os
import re
import shutil
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from labelwarp.errors import LabelwarpError, counted, printable
from labelwarp.images.decode import Source
from labelwarp.model_file.predictions import Prediction
from labelwarp.model_file.saving import require_writable

# What some system refuses or hides in a name, or takes for a way out of the folder.
_UNSAFE = re.compile(r'[/\\:*?"<>|]|^[. ]|[. ]$|^$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)
_LONGEST = 200  # bytes of a folder's name


class Mirror:
    """Gives each photo its path from the folder that holds all that was `given`, to be used in `folder`."""

    def __init__(self, folder: Path, images: Sequence[Source], given: object) -> None:
        files = [image for image in images if isinstance(image, Path)]
        if len(files) < len(images):
            raise LabelwarpError("Only files have a name to write into a folder. Save the images first.")
        require_writable(folder / "photo")
        inside = cache(lambda parent: parent.resolve().is_relative_to(folder.resolve()))
        self.files = [file for file in dict.fromkeys(files) if not inside(file.parent)]
        """Those to take: not what an earlier run wrote."""
        if not self.files:
            raise LabelwarpError(f"There is no photo outside {folder} to put into it. Name another folder.")
        if left_out := len(set(files)) - len(self.files):
            logging.getLogger(__name__).info(
                "Left out %s in %s.", counted(left_out, "photo"), printable(str(folder))
            )
        paths = given if isinstance(given, list | tuple) else [given]
        folders = [
            Path(path) for path in paths if isinstance(path, str | os.PathLike) and Path(path).is_dir()
        ]
        self._base = os.path.commonpath(map(os.path.abspath, {*folders, *(f.parent for f in self.files)}))
        self._folder = folder

    def path_of(self, photo: Path, subfolder: str = "") -> Path:
        return self._folder / subfolder / os.path.relpath(photo, self._base)


class Sorter(Mirror):
    """Puts a photo at FOLDER/ANSWER/its path."""

    def __init__(
        self, folder: Path, images: Sequence[Source], given: object, answers: Iterable[str], link: bool
    ) -> None:
        super().__init__(folder, images, given)
        self._names, self._link = _folder_names(answers), link

    def place(self, prediction: Prediction) -> Path:
        """Copy or link the photo for each label, and give the first path. A namesake makes it `name (2)`."""
        answers = prediction.labels or [prediction.answer and prediction.answer.label]
        first, *_ = (self._place(prediction.image, answer) for answer in answers)
        return first

    def _place(self, photo: Path, answer: str | None) -> Path:
        wanted = self.path_of(photo, self._names[answer])
        wanted.parent.mkdir(parents=True, exist_ok=True)
        return next(
            target for target in map(wanted.with_stem, _numbered(wanted.stem)) if self._put(photo, target)
        )

    def _put(self, photo: Path, target: Path) -> bool:
        """Whether `target` now holds the photo, which it may have done before."""
        try:
            if self._link:
                target.symlink_to(photo.resolve())
            else:
                _copy(photo, target)
        except FileExistsError:
            return target.is_file() and filecmp.cmp(photo, target, shallow=False)
        return True


def _copy(photo: Path, target: Path) -> None:
    target.touch(exist_ok=False)  # claims the name, even against another process
    try:
        shutil.copy2(photo, target)
    except BaseException:
        target.unlink()
        raise


def _folder_names(answers: Iterable[str]) -> dict[str | None, str]:
    """Give each answer, and None, a harmless name that stays distinct on a disk that ignores case."""

    def safe(answer: str | None) -> str:
        text = "unknown" if answer is None else printable(answer)
        return _UNSAFE.sub("_", text.encode()[:_LONGEST].decode(errors="ignore"))

    def key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    names: dict[str | None, str] = {}
    taken: set[str] = set()
    for answer in sorted(dict.fromkeys([*answers, None]), key=lambda answer: safe(answer) != answer):
        names[answer] = next(name for name in _numbered(safe(answer)) if key(name) not in taken)
        taken.add(key(names[answer]))
    return names


def _numbered(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
