"""The files of CIFAR-10 and CIFAR-100: batches of records or pickles, loose or in a tar archive."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwarp.errors import LabelwarpError
from labelwarp.research.data.cache import Example
from labelwarp.research.data.sources.untrusted import (
    archive_members,
    integers,
    require_at_most,
    unpickle_dict,
)

SIZE = 32
MAX_UNPACKED_BYTES = 500_000_000
_PIXEL_BYTES = 3 * SIZE * SIZE


@dataclass(frozen=True)
class CifarFiles:
    title: str
    classes: Sequence[str]
    """In the order of the labels."""
    batches: Mapping[str, int]
    """The name of each pickle, with its part. The binary flavour adds `.bin`."""
    folders: tuple[str, str]
    """What the binary and the Python archive unpack to."""
    label_bytes: int
    """How many labels start a binary record. The last is the class."""
    label_key: str

    def find(self, local: Path) -> list[Path]:
        if local.is_file():
            return [] if local.suffix.lower() in (".csv", ".tsv", ".xlsx") else [local]
        choices = []
        for flavour, ending, unpacked in zip(("binary", "python"), (".bin", ""), self.folders, strict=True):
            choices += [[local / f"{self.title.lower()}-{flavour}{suffix}"] for suffix in (".tar.gz", ".tar")]
            for folder in (local, local / unpacked):
                choices.append([folder / f"{name}{ending}" for name in self.batches])
        present = ([file for file in files if file.is_file()] for files in choices)
        return next(filter(None, present), [])

    def read(self, files: list[Path]) -> Iterator[Example]:
        for file in files:
            seen = set()
            for name, content in self._contents(file):
                if (batch := name.removesuffix(".bin")) in seen:
                    raise LabelwarpError(f"{file} holds the batch {batch} twice. Use the official archive.")
                seen.add(batch)
                for label, image in zip(*self._parse(file, name, content), strict=True):
                    yield Example(image, self.classes[label], self.batches[batch])
            if not seen:
                raise LabelwarpError(
                    f"{file} holds no {self.title} data. Correct the path, or unset it to download."
                )

    def _contents(self, file: Path) -> Iterator[tuple[str, bytes]]:
        names = {f"{name}{ending}" for name in self.batches for ending in (".bin", "")}
        if file.name in names:
            require_at_most(MAX_UNPACKED_BYTES, file)
            yield file.name, file.read_bytes()
        else:
            yield from archive_members(file, names, MAX_UNPACKED_BYTES)

    def _parse(self, file: Path, name: str, content: bytes) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Labels (n,) and images (n, 32, 32, 3)."""
        try:
            labels, planes = self._records(content) if name.endswith(".bin") else self._pickle(content, file)
            if not np.isin(labels, range(len(self.classes))).all():
                raise ValueError("a label is out of range")
        except LabelwarpError:
            raise
        except ValueError as error:
            raise LabelwarpError(
                f"{file}: {name} is not {self.title} data ({error}). Get a fresh copy."
            ) from None
        return labels, planes.reshape(-1, 3, SIZE, SIZE).transpose(0, 2, 3, 1)

    def _records(self, content: bytes) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Labels (n,) and colour planes (n, 3072)."""
        if not content or len(content) % (self.label_bytes + _PIXEL_BYTES):
            raise ValueError("it is cut short")
        records = np.frombuffer(content, np.uint8).reshape(-1, self.label_bytes + _PIXEL_BYTES)
        return records[:, self.label_bytes - 1], records[:, self.label_bytes :]

    def _pickle(self, content: bytes, file: Path) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        batch = unpickle_dict(io.BytesIO(content), file)
        labels, planes = integers(batch.get(self.label_key)), integers(batch.get("data"))
        if labels.ndim != 1 or planes.dtype != np.uint8 or planes.shape != (len(labels), _PIXEL_BYTES):
            raise ValueError(f"{labels.size} labels come with {planes.dtype} data of shape {planes.shape}")
        return labels, planes
