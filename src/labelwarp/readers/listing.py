"""Which image has which label: from class folders, or from a table."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from labelwarp.errors import LabelwarpError, listed
from labelwarp.readers.find import images_by_folder
from labelwarp.readers.label_table import PART_NAMES, Entry, read_label_table

log = logging.getLogger(__name__)

_UNLABELLED_FOLDERS = {"unlabelled", "unlabeled"}


@dataclass(frozen=True)
class Listing:
    """Three lists of one length. A part is "train", "val" or "test"; None means not given."""

    paths: list[Path]
    labels: list[str | None]
    parts: list[str | None]


def list_labelled(path: Path) -> Listing:
    """List a folder of class folders, or a table of paths and labels, without opening the images."""
    path = Path(path)
    if not path.exists():
        raise LabelwarpError(f"{path} does not exist. Give a folder of class folders, or a CSV of labels.")
    listing = Listing([], [], [])
    for file, label, part in _read_folders(path) if path.is_dir() else read_label_table(path):
        listing.paths.append(file)
        # macOS spells accents in folder names differently from other systems.
        listing.labels.append(unicodedata.normalize("NFC", label) if label else None)
        listing.parts.append(part)
    _warn_of_similar_labels({label for label in listing.labels if label})
    return listing


def _read_folders(root: Path) -> Iterator[Entry]:
    folders = images_by_folder(root)
    if empty := ["/".join(names) for names, files in folders.items() if not files]:
        log.warning("These folders in %s hold no images and are left out: %s.", root, listed(empty))
    folders = {names: files for names, files in folders.items() if files}
    divided = _is_divided_into_parts(root, [names for names in folders if names])
    for names, files in folders.items():
        part = PART_NAMES.get(names[0].lower()) if divided and names else None
        classes = names[1:] if part else names
        if not classes and len(folders) > 1:
            log.warning("Unlabelled, because they are in no class folder: %s.", listed(files, 3))
        label = None if classes and classes[0].lower() in _UNLABELLED_FOLDERS else "/".join(classes)
        if label and re.search("[\ud800-\udfff]", label):
            raise LabelwarpError(f"The folder name {label!a} in {root} is not valid UTF-8. Rename it.")
        yield from ((file, label, part) for file in files)


def _is_divided_into_parts(root: Path, folders: list[tuple[str, ...]]) -> bool:
    """Whether the top folders are train, val and test. Among other classes, `train` is a vehicle."""
    top = {names[0] for names in folders if names[0].lower() not in _UNLABELLED_FOLDERS}
    parts = {name for name in top if name.lower() in PART_NAMES}
    parts_with_classes = {names[0] for names in folders if names[0] in parts and len(names) > 1}
    if top == parts:
        return bool(parts_with_classes) or len(parts) > 1
    if parts_with_classes and len(parts) > 1:
        raise LabelwarpError(
            f"{root} holds the splits {listed(sorted(parts))} and also {listed(sorted(top - parts))}. "
            "Move the other folders into a split, or out of the way."
        )
    if parts_with_classes:
        log.warning(
            "%s is read as a group of classes, not as a split, because of the folders beside it: %s.",
            root / parts.pop(),
            listed(sorted(top - parts_with_classes), 3),
        )
    return False


def _warn_of_similar_labels(labels: set[str]) -> None:
    spellings = defaultdict(list)
    for label in sorted(labels):
        spellings[re.sub(r"[\s_-]+", " ", label).strip().casefold()].append(label)
    if similar := [" and ".join(map(repr, names)) for names in spellings.values() if len(names) > 1]:
        log.warning("These are separate classes; spell them alike if they are one: %s.", listed(similar))
