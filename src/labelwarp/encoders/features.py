"""The features of images and texts: from the cache, or else from the encoders."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from tqdm import tqdm

from labelwarp.encoders.cache import Shelf
from labelwarp.encoders.catalogue import Encoder, find_encoders
from labelwarp.errors import LabelwarpError, choose
from labelwarp.images.decode import Preprocessing, Source, decode_each, find_white, refuse_damaged
from labelwarp.images.digest import content_digest
from labelwarp.readers.damaged import undecodable
from labelwarp.readers.find import Pictures, find_sources
from labelwarp.readers.options import Location
from labelwarp.timing import has_bfloat16

if TYPE_CHECKING:
    import torch

_BATCH = 8
_GPU_BATCH = 128


@dataclass(frozen=True)
class Compute:
    """Where and how finely to encode. The precision is part of the cache's key, and the device is not."""

    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        choose(dict.fromkeys(("auto", "cpu", "cuda", "mps")), self.device, "device")
        choose(dict.fromkeys(("auto", "float32", "bfloat16")), self.precision, "precision")

    @property
    def number_type(self) -> str:
        if self.precision != "auto":
            return self.precision
        return "bfloat16" if has_bfloat16() else "float32"

    def for_torch(self) -> "tuple[torch.device, torch.dtype]":
        import torch

        present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        device = self.device if self.device != "auto" else "cuda" if present["cuda"] else "cpu"
        if not present[device]:
            raise LabelwarpError(f"PyTorch finds no {device} device on this machine. Use the device 'cpu'.")
        return torch.device(device), getattr(torch, self.number_type)


class Encoded(NamedTuple):
    features: tuple[np.ndarray, ...]  # (n, d) for each encoder, with rows of length one
    digests: list[bytes]  # equal for copies of one image
    new: int  # how many images were not in the cache


class ImageFeatures:
    """What the cache has of some images, before anything is encoded."""

    def __init__(
        self,
        images: Sequence[Source],
        encoders: Sequence[Encoder],
        preprocessing: Preprocessing,
        compute: Compute,
    ) -> None:
        self._images, self._encoders = images, encoders
        self._preprocessing, self._compute = preprocessing, compute
        with ThreadPoolExecutor(4) as pool:
            self._digests = list(pool.map(content_digest, images))
        self._shelves = [
            _shelf("images", encoder, compute, preprocessing=asdict(preprocessing)) for encoder in encoders
        ]
        self._known = [shelf.find(self._digests) for shelf in self._shelves]

    def missing(self) -> list[int]:
        """The rows that some encoder has not seen."""
        return [
            row
            for row, digest in enumerate(self._digests)
            if any(digest not in known for known in self._known)
        ]

    def complete(self) -> Encoded:
        fresh = {self._digests[row]: self._images[row] for row in self.missing()}
        if fresh:
            self._encode(fresh)
        features = tuple(np.stack([known[digest] for digest in self._digests]) for known in self._known)
        return Encoded(features, self._digests, len(fresh))

    def _encode(self, images: dict[bytes, Source]) -> None:
        from labelwarp.encoders.towers import image_tower

        device, dtype = self._compute.for_torch()
        towers = {
            number: image_tower(encoder, device, dtype)
            for number, encoder in enumerate(self._encoders)
            if not images.keys() <= self._known[number].keys()
        }
        decoded = zip(images, decode_each(list(images.values()), self._preprocessing), strict=True)
        with tqdm(desc="Embedding", total=len(images), unit=" images", mininterval=1, smoothing=0.05) as bar:
            while batch := dict(islice(decoded, _BATCH if device.type == "cpu" else _GPU_BATCH)):
                refuse_damaged(batch.values())
                for number, tower in towers.items():
                    if unseen := {
                        key: image for key, image in batch.items() if key not in self._known[number]
                    }:
                        _store(tower, unseen, self._shelves[number], self._known[number])
                bar.update(len(batch))
        for shelf in self._shelves:
            shelf.merge_small_files()


def preprocessing_for(encoders: Sequence[Encoder], white: int | None) -> Preprocessing:
    """One input serves all the encoders; one that was made for less resizes it."""
    return Preprocessing(max(encoder.size for encoder in encoders), white=white)


def embed_images(images: Sequence[Source], encoders: Sequence[Encoder], compute: Compute) -> Encoded:
    """Damaged images are found before the first is encoded."""
    if not images:
        raise LabelwarpError("There is no image to embed. Give files, folders, PIL images or arrays.")
    preprocessing = preprocessing_for(encoders, find_white(images))
    cached = ImageFeatures(images, encoders, preprocessing, compute)
    refuse_damaged(undecodable(images, cached.missing(), preprocessing.white).values())
    return cached.complete()


def embed(
    images: Pictures,
    *,
    encoders: Sequence[Location] | Location | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> np.ndarray:
    """(n, d): the features of files, folders, PIL images or arrays, with the encoders side by side."""
    compute, sources = Compute(device, precision), find_sources(images)
    return np.hstack(embed_images(sources, find_encoders(encoders), compute).features)


def embed_texts(texts: Sequence[str], encoder: Encoder, compute: Compute) -> np.ndarray:
    """(n, d), with rows of length one."""
    texts = [text.encode(errors="replace").decode() for text in texts]  # a folder's name may not be UTF-8
    digests = [hashlib.sha256(text.encode()).digest() for text in texts]
    shelf = _shelf("texts", encoder, compute)
    known = shelf.find(digests)
    if fresh := {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in known}:
        from labelwarp.encoders.towers import text_tower

        tower, pending = text_tower(encoder, *compute.for_torch()), iter(fresh.items())
        with tqdm(desc="Reading the names", total=len(fresh), unit=" texts", delay=2, mininterval=1) as bar:
            while batch := dict(islice(pending, 4 * _BATCH)):
                _store(tower, batch, shelf, known)
                bar.update(len(batch))
        shelf.merge_small_files()
    return np.stack([known[digest] for digest in digests])


def _shelf(holds: str, encoder: Encoder, compute: Compute, **recipe: Any) -> Shelf:
    identity = {"encoder": encoder.origin, "revision": encoder.revision, "precision": compute.number_type}
    return Shelf({"holds": holds, **identity, **recipe}, encoder.name)


def _store(
    tower: Callable[[list[Any]], np.ndarray], batch: dict[bytes, Any], shelf: Shelf, known: dict[bytes, Any]
) -> None:
    known.update(rows := dict(zip(batch, tower(list(batch.values())), strict=True)))
    shelf.add(rows)
