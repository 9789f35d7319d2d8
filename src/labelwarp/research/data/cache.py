"""Decode once: a checked, memory-mapped copy of each data set.

An entry is a folder with `pixels.bin` (the images' bytes, end to end) and `index.json`, which is written
last and holds the checksum of both. A changed source replaces its entry, so edits do not fill the disk.
An image takes 3 × size² bytes, and twice that while the entry is built.
"""

import hashlib
import json
import logging
import tempfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labelwarp.errors import LabelwarpError, listed, require_known_version
from labelwarp.files import atomic_path, read_json, write_text
from labelwarp.images.decode import Damaged, describe
from labelwarp.locks import exclusive
from labelwarp.research.data.image_set import UNASSIGNED, UNLABELLED, ImageSet

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


class Request(NamedTuple):
    """The arguments of `load_image_set`, which every source is given."""

    cache: Path
    local: Path | None
    size: int | None
    skip_damaged: bool


class Example(NamedTuple):
    """One (size, size, 3) image. Those with a `path` are checked for duplicates."""

    pixels: NDArray[np.uint8]
    label: str | None
    part: int = UNASSIGNED
    path: Path | None = None


@dataclass(frozen=True)
class Recipe:
    """How to decode a data set, and how to tell that it has changed."""

    name: str
    location: Path | None
    size: int
    stamp: str
    """Differs whenever `examples` might give something else."""
    examples: Callable[[], Iterable[Example | Damaged]]


class _Row(NamedTuple):
    """One decoded image. Rows sort by class and content first, which is the order of an ImageSet."""

    label: str
    digest: bytes
    part: int
    position: int
    path: Path | None


def file_stamps(paths: Iterable[Path]) -> str:
    """A hash that changes when one of the files does, without reading them."""
    stamps = hashlib.sha256()
    for path in paths:
        try:
            status = path.stat()
            # The change time exposes an edit that restored the modification time.
            stamp = f"{path.name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}\n"
        except (OSError, ValueError):
            stamp = f"{path.name} missing\n"
        stamps.update(stamp.encode(errors="backslashreplace"))
    return stamps.hexdigest()


def code_digest(*patterns: str) -> str:
    """A hash of the source files that match these patterns, for the key of what they compute."""
    package = Path(__file__).parents[2]
    files = (file for pattern in patterns for file in sorted(package.glob(pattern)))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def cached(recipe: Recipe, request: Request) -> ImageSet:
    """The data set from the cache, decoded first if it is absent, stale or damaged."""
    code = code_digest("research/data/sources/*.py", "images/*.py")
    recipe = replace(recipe, stamp=f"{recipe.stamp} {code}")
    location = hashlib.sha256(bytes(recipe.location.resolve()) if recipe.location else b"").hexdigest()
    entry = request.cache / "decoded" / f"{recipe.name}-{recipe.size}px-{location[:12]}"
    with exclusive(entry / ".lock", f"preparing {recipe.name}"):
        index = _current_index(entry, recipe)
        if index is None or (index["skipped"] and not request.skip_damaged):
            index = _build(entry, recipe, request.skip_damaged)
        shape = (len(index["labels"]), recipe.size, recipe.size, 3)
        images = np.memmap(entry / "pixels.bin", np.uint8, "r", shape=shape)
    for warning in index["warnings"]:
        log.warning("%s", warning)
    return ImageSet(
        images=images,
        labels=np.array(index["labels"], np.int64),
        classes=tuple(index["classes"]),
        parts=np.array(index["parts"], np.int8),
        fingerprint=index["fingerprint"],
        skipped=index["skipped"],
    )


def _current_index(entry: Path, recipe: Recipe) -> dict[str, Any] | None:
    if not (entry / "index.json").exists():
        return None
    try:
        index = read_json(entry / "index.json")
        require_known_version(int(index["version"]), FORMAT_VERSION, f"The cache {entry}")
        if index["stamp"] != recipe.stamp:
            log.info("%s has changed; decoding it again.", recipe.location or recipe.name)
            return None
        if index.pop("checksum") == _checksum(index, entry / "pixels.bin"):
            return index
    except LabelwarpError:
        raise
    except (OSError, ValueError, LookupError, TypeError):
        pass
    log.warning("The cache %s is damaged; rebuilding it.", entry)
    return None


def _checksum(index: dict[str, Any], pixels: Path) -> int:
    checksum = zlib.crc32(json.dumps(index).encode())
    with pixels.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _build(entry: Path, recipe: Recipe, skip_damaged: bool) -> dict[str, Any]:
    # Plain reads and writes, unlike a mapping, use little memory and report a full disk as an error.
    with atomic_path(entry / "pixels.bin") as partial, tempfile.TemporaryFile(dir=entry) as unsorted:
        rows, damaged = _spool(recipe, unsorted)
        if damaged and not (skip_damaged and rows):
            remedy = ", or set data.skip_damaged to go on without it" if rows else ""
            raise LabelwarpError(f"{describe(damaged)}\nReplace or remove what is listed{remedy}.")
        if not rows:
            raise LabelwarpError(f"{recipe.location or recipe.name} holds no images. Get a fresh copy.")
        rows.sort()
        (entry / "index.json").unlink(missing_ok=True)
        image_bytes = recipe.size * recipe.size * 3
        with partial.open("wb") as pixels:
            for row in rows:
                unsorted.seek(row.position * image_bytes)
                pixels.write(unsorted.read(image_bytes))
    index = _index(recipe, rows, damaged)
    write_text(entry / "index.json", json.dumps(index | {"checksum": _checksum(index, entry / "pixels.bin")}))
    return index


def _spool(recipe: Recipe, file: IO[bytes]) -> tuple[list[_Row], list[Damaged]]:
    rows: list[_Row] = []
    damaged = []
    for example in recipe.examples():
        if isinstance(example, Damaged):
            damaged.append(example)
            continue
        pixels = example.pixels.tobytes()
        file.write(pixels)
        digest = hashlib.sha256(pixels).digest()
        rows.append(_Row(example.label or "", digest, example.part, len(rows), example.path))
    return rows, damaged


def _index(recipe: Recipe, rows: list[_Row], damaged: list[Damaged]) -> dict[str, Any]:
    classes = sorted({row.label for row in rows if row.label})
    numbers = {name: number for number, name in enumerate(classes)}
    content = {
        "classes": classes,
        "labels": [numbers.get(row.label, UNLABELLED) for row in rows],
        "parts": [row.part for row in rows],
    }
    fingerprint = hashlib.sha256(json.dumps(content).encode() + b"".join(row.digest for row in rows))
    warnings = []
    if damaged:
        warnings.append(f"Skipped {len(damaged):,} damaged: {listed(damaged)}.")
    if twins := _duplicates(rows):
        warnings.append(
            f"The same image is there more than once, which distorts accuracy: {listed(twins, 5)}. "
            "Keep one copy of each."
        )
    return {
        "version": FORMAT_VERSION,
        "stamp": recipe.stamp,
        "fingerprint": fingerprint.hexdigest(),
        "skipped": len(damaged),
        "warnings": warnings,
        **content,
    }


def _duplicates(rows: list[_Row]) -> list[str]:
    """List `a = b` for each image with copies, also within a class, which may be split later."""
    twins = []
    by_content = sorted((row for row in rows if row.path), key=lambda row: row.digest)
    for _, copies in groupby(by_content, key=lambda row: row.digest):
        if len(paths := [str(row.path) for row in copies]) > 1:
            twins.append(" = ".join(paths))
    return sorted(twins)
