"""Features on disk, by the content of what was encoded.

A namespace holds the features of one recipe: an encoder, its preprocessing and its precision. Each batch is a
file of its own, written atomically and never changed, so a kill or a second writer needs no lock.
"""

import hashlib
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from platformdirs import user_cache_path
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from labelwarp.files import read_json, write_bytes, write_json

FORMAT_VERSION = 2
_RECIPE = "recipe.json"
_BATCHES = "[!.]*.safetensors"
_MOST_SMALL_FILES = 64
_SMALL_BYTES = 2**22


def cache_folder() -> Path:
    """The cache's folder: a subfolder of our own, so that clearing it cannot reach the user's files."""
    root = Path(os.environ.get("LABELWARP_CACHE") or user_cache_path("labelwarp")).expanduser()
    return root / f"features-v{FORMAT_VERSION}"


class Namespace:
    def __init__(self, recipe: Mapping[str, Any], title: str) -> None:
        """`title` names the encoder to the user, and is no part of the key."""
        self._note = {**recipe, "encoder": title}
        self.folder = (
            cache_folder() / hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:20]
        )

    def find(self, digests: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The features (d,) of those digests that the namespace has."""
        return dict(self.stream(digests))

    def stream(self, digests: Iterable[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        """Yield what `find` returns, once each, with only one file in memory."""
        wanted = set(digests)
        for file in self._files():
            found = _read(file, wanted)
            wanted -= found.keys()
            yield from found.items()

    def held(self) -> set[bytes]:
        """All of its digests. Their features are not read, and may yet prove damaged."""
        found: set[bytes] = set()
        for file in self._files():
            with suppress(OSError, SafetensorError, TypeError), safe_open(file, "numpy") as stored:
                found.update(row.tobytes() for row in stored.get_tensor("digests"))
        return found

    def _files(self) -> Iterator[Path]:
        seen: set[Path] = set()
        # Another process may merge files meanwhile; the merged one is there before its parts go.
        while files := sorted(set(_batches(self.folder)) - seen):
            seen.update(files)
            yield from files

    def add(self, features: Mapping[bytes, np.ndarray]) -> None:
        digests = np.frombuffer(b"".join(features), np.uint8).reshape(len(features), -1)
        rows = np.stack(list(features.values()))
        content = save({"digests": digests, "features": rows}, {"crc": _checksum(digests, rows)})
        with suppress(FileNotFoundError, FileExistsError):  # the cache is being cleared
            write_bytes(self.prepared() / f"{uuid.uuid4().hex}.safetensors", content)

    def add_if_possible(self, features: Mapping[bytes, np.ndarray]) -> None:
        """Add what is quick to make again. A cache that is only read still serves."""
        with suppress(OSError):
            self.add(features)

    def merge_small_files(self) -> None:
        small = [file for file in _batches(self.folder) if _size(file) < _SMALL_BYTES]
        if len(small) > _MOST_SMALL_FILES:
            if merged := {digest: row for file in small for digest, row in _read(file).items()}:
                self.add(merged)
            for file in small:
                file.unlink(missing_ok=True)

    def prepared(self) -> Path:
        """The folder, with the note that says what it holds."""
        if not (self.folder / _RECIPE).exists():
            write_json(self.folder / _RECIPE, self._note)
        return self.folder


class CacheStatistics(NamedTuple):
    recipe: dict[str, Any]
    entries: int
    size: int  # bytes


def namespaces() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each namespace's folder and recipe."""
    for note in sorted(cache_folder().glob(f"*/{_RECIPE}")):
        with suppress(ValueError, TypeError, FileNotFoundError):  # a damaged note spoils no features
            yield note.parent, {"holds": "entries", "encoder": "unknown", **read_json(note)}


def cache_statistics() -> Iterator[CacheStatistics]:
    for folder, recipe in namespaces():
        entries = len({digest for file in _batches(folder) for digest in _read(file)})
        yield CacheStatistics(recipe, entries, sum(map(_size, folder.rglob("*.*"))))


def clear_cache() -> None:
    """Delete the features of every release. What a running fit writes meanwhile may stay."""
    for folder in cache_folder().parent.glob("features-v[0-9]"):
        shutil.rmtree(folder, ignore_errors=os.access(folder, os.W_OK))


def _batches(folder: Path) -> list[Path]:
    with suppress(FileNotFoundError):  # the cache is being cleared
        return list(folder.glob(_BATCHES))
    return []


def _read(file: Path, wanted: set[bytes] | None = None) -> dict[bytes, np.ndarray]:
    """Read one batch. A damaged file is removed, and what it held is encoded again."""
    try:
        with safe_open(file, "numpy") as stored:
            digests = stored.get_tensor("digests")
            keys = [row.tobytes() for row in digests]
            if wanted is not None and wanted.isdisjoint(keys):
                return {}
            rows = stored.get_tensor("features")
            if (stored.metadata() or {}).get("crc") == _checksum(digests, rows):
                found = dict(zip(keys, rows, strict=True))
                if wanted is None or wanted.issuperset(keys):
                    return found
                # A view would keep the whole file in memory.
                return {key: row.copy() for key, row in found.items() if key in wanted}
    except OSError:  # merged away, or another user's and unreadable
        return {}
    except (SafetensorError, TypeError):  # the second, for a type that NumPy lacks
        pass
    with suppress(OSError):
        file.unlink()
    return {}


def _checksum(digests: np.ndarray, rows: np.ndarray) -> str:
    layout = f"{digests.dtype} {digests.shape} {rows.dtype} {rows.shape}".encode()
    return str(zlib.crc32(rows.data, zlib.crc32(digests.data, zlib.crc32(layout))))


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0
