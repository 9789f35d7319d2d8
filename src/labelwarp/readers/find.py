"""Finding the image files in folders, whatever else lies there."""

import os
from collections.abc import Iterable
from pathlib import Path

from labelwarp.errors import LabelwarpError, listed
from labelwarp.images.decode import Source, as_source
from labelwarp.readers.notes import Caution, Notes, log_notes

Pictures = str | os.PathLike[str] | Source | Iterable[str | os.PathLike[str] | Source]
Folder = tuple[str, ...]
"""The names that lead to it."""

EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".avif", ".heic", ".heif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"),
)
# Pictures, so leaving them out deserves a warning.
UNSUPPORTED = (".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".dcm", ".psd", ".svg")
_SYSTEM_FOLDERS = {
    *("__macosx", "__pycache__", "@eadir", "system volume information", "lost+found", "network trash folder"),
    *("$recycle.bin", "recycler", "#recycle", "@recycle", "#snapshot", "@recently-snapshot", "~snapshot"),
}


def find_sources(given: Pictures) -> list[Source]:
    """One image or many, in the order given. A folder stands for the images at any depth in it."""
    shape = tuple(getattr(given, "shape", ()))
    is_one = len(shape) == 2 or (len(shape) == 3 and (shape[2] in (1, 3, 4) or shape[0] in (1, 3, 4)))
    many = [given] if is_one or isinstance(given, str) or not isinstance(given, Iterable) else given
    sources = map(as_source, many)
    return [each for one in sources for each in (find_images([one]) if isinstance(one, Path) else [one])]


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the images at any depth in the given folders, sorted, each once."""
    notes: Notes = []
    found: set[Path] = set()
    for path in map(Path, paths):
        if path.is_dir():
            found.update(file for files in images_by_folder(path, notes).values() for file in files)
        elif path.exists():
            found.add(path)
        else:
            raise LabelwarpError(f"{path} does not exist. Give an image file or a folder of images.")
    log_notes(notes)
    return sorted(found)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(EXTENSIONS + UNSUPPORTED)


def images_by_folder(root: Path, notes: Notes) -> dict[Folder, list[Path]]:
    """The sorted images of each folder, keyed by the names that lead to it from `root`.

    A folder that holds neither images nor folders has an empty list.
    """
    found: dict[Folder, list[Path]] = {}
    unsupported: list[Path] = []
    pending: list[tuple[Folder, frozenset[Path]]] = [((), frozenset(root.resolve().parents))]
    while pending:
        names, above = pending.pop()
        folder = root.joinpath(*names)
        real = folder.resolve()
        if real in above:  # A link back up the tree.
            continue
        subfolders, files = folder_contents(folder)
        images = [folder / name for name in files if name.lower().endswith(EXTENSIONS)]
        unsupported += [folder / name for name in files if name.lower().endswith(UNSUPPORTED)]
        if images or not subfolders:
            found[names] = images
        pending += [((*names, name), above | {real}) for name in reversed(subfolders)]
    if unsupported:
        notes.append(Caution(f"Left out, until converted to JPEG or PNG: {listed(unsupported, 3)}."))
    if not any(found.values()):
        advice = f" Convert files such as {unsupported[0]}." if unsupported else ""
        raise LabelwarpError(
            f"There are no images in {root}. Accepted extensions: {', '.join(EXTENSIONS)}.{advice}"
        )
    return found


def folder_contents(folder: Path) -> tuple[list[str], list[str]]:
    """The sorted names of the subfolders and of the files, without hidden and system ones."""
    subfolders: list[str] = []
    files: list[str] = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FOLDERS:
                    continue
                if entry.is_symlink():
                    # A broken link counts as a file, so that a missing image is reported.
                    (subfolders if Path(entry).is_dir() else files).append(entry.name)
                elif entry.is_dir():
                    subfolders.append(entry.name)
                elif entry.is_file():
                    files.append(entry.name)
    except OSError as error:
        raise LabelwarpError(
            f"Cannot list {folder}: {error.strerror}. Make it readable or move it."
        ) from None
    return sorted(subfolders), sorted(files)
