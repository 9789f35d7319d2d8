"""The features of images and texts: from the cache, or else from the encoders."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any, NamedTuple, TypeVar, Unpack

import numpy as np
from tqdm import tqdm

from labelwarp.encoders.cache import Namespace
from labelwarp.encoders.catalogue import Encoder, find_encoders
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.digests import content_digests
from labelwarp.encoders.running import open_tower, pace_of
from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import Preprocessing, Source, decode_each, find_white, refuse_damaged
from labelwarp.keywords import EmbeddingKeywords, pick, takes
from labelwarp.readers.damaged import undecodable
from labelwarp.readers.find import Pictures, find_sources
from labelwarp.threads import thread_map

T = TypeVar("T")

_STORED_TOGETHER, _TEXT_BATCH = 8, 32
_FILES_BETWEEN_MERGES = 256


OnProgress = Callable[[int, int], None]
"""Is called with the number of images that are done, and their total."""


class Encoded(NamedTuple):
    features: np.ndarray  # (n, d): the encoders side by side, each with rows of length one
    widths: list[int]  # of each encoder's block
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
        self._digests = content_digests(images)
        self._namespaces = [
            _namespace("images", encoder, compute.of_images, preprocessing=asdict(preprocessing))
            for encoder in encoders
        ]
        self._known = [namespace.find(self._digests) for namespace in self._namespaces]

    def missing(self) -> list[int]:
        """The rows that some encoder has not seen."""
        return [
            row
            for row, digest in enumerate(self._digests)
            if any(digest not in known for known in self._known)
        ]

    def complete(self, title: str = "Embedding", progress: OnProgress | None = None) -> Encoded:
        fresh = {self._digests[row]: self._images[row] for row in self.missing()}
        if fresh:
            self._store(self._encode(fresh), len(fresh), title, progress)
        widths = [len(known[self._digests[0]]) for known in self._known]
        features = np.empty((len(self._digests), sum(widths)), np.float32)
        for known, block in zip(self._known, np.hsplit(features, np.cumsum(widths[:-1])), strict=True):
            np.stack([known[digest] for digest in self._digests], out=block)
        return Encoded(features, widths, self._digests, len(fresh))

    def _encode(self, images: dict[bytes, Source]) -> Iterator[tuple[bytes, dict[int, np.ndarray]]]:
        """Encode each image with the encoders that lack it. Features are keyed by the encoder's number."""
        towers = {
            number: open_tower(encoder, self._preprocessing.size, self._compute)
            for number, encoder in enumerate(self._encoders)
            if not images.keys() <= self._known[number].keys()
        }

        def encode(batch: list[tuple[bytes, Any]]) -> dict[bytes, dict[int, np.ndarray]]:
            refuse_damaged(image for _, image in batch)
            found: dict[bytes, dict[int, np.ndarray]] = {digest: {} for digest, _ in batch}
            for number, tower in towers.items():
                if unseen := {digest: image for digest, image in batch if digest not in self._known[number]}:
                    for digest, row in zip(unseen, tower(list(unseen.values())), strict=True):
                        found[digest][number] = row
            return found

        decoded = zip(images, decode_each(list(images.values()), self._preprocessing), strict=True)
        size, threads = pace_of(self._compute)
        encoded = thread_map(encode, batches(decoded, size), threads)
        return (image for batch in encoded for image in batch.items())

    def _store(
        self,
        encoded: Iterable[tuple[bytes, dict[int, np.ndarray]]],
        count: int,
        title: str,
        progress: OnProgress | None,
    ) -> None:
        together = max(_STORED_TOGETHER, pace_of(self._compute).batch)
        with tqdm(desc=title, total=count, unit=" images", mininterval=1, smoothing=0.05) as bar:
            for files, batch in enumerate(batches(encoded, together), start=1):
                bar.update(len(batch))
                if progress:
                    progress(min(files * together, count), count)
                for number, namespace in enumerate(self._namespaces):
                    if rows := {digest: found[number] for digest, found in batch if number in found}:
                        self._known[number].update(rows)
                        namespace.add(rows)
                    if files % _FILES_BETWEEN_MERGES == 0 or files * together >= count:
                        namespace.merge_small_files()


def input_size(encoders: Sequence[Encoder]) -> int:
    """Choose one input size for all the encoders, the largest. The others resize it."""
    return max(encoder.size for encoder in encoders)


def embed_images(
    images: Sequence[Source], encoders: Sequence[Encoder], compute: Compute, share: slice = slice(None)
) -> Encoded:
    """Embed a `share` of the images, after checking it for damage. All of the images set its white."""
    if not images:
        raise LabelwarpError("There is no image to embed. Give files, folders, PIL images or arrays.")
    preprocessing, images = Preprocessing(input_size(encoders), white=find_white(images)), images[share]
    cached = ImageFeatures(images, encoders, preprocessing, compute)
    refuse_damaged(undecodable(images, cached.missing(), preprocessing).values())
    return cached.complete()


@takes(EmbeddingKeywords)
def embed(images: Pictures, **options: Unpack[EmbeddingKeywords]) -> np.ndarray:
    """Turn images into features, through the cache.

    Args:
        images: Files, folders, PIL images or arrays.

    Returns:
        A float32 array (n, d), with the encoders side by side. Each encoder's part of a row has length one.

    Example:
        >>> len(labelwarp.embed(["photos/cat", "new.png"]))
        13
    """
    compute, sources = pick(Compute, options), find_sources(images)
    return embed_images(sources, find_encoders(options.get("encoders")), compute).features


def embed_texts(texts: Sequence[str], encoder: Encoder, compute: Compute) -> np.ndarray:
    """Embed texts through the cache: (n, d), with rows of length one."""
    texts = [text.encode(errors="replace").decode() for text in texts]  # a folder's name may not be UTF-8
    digests = [hashlib.sha256(text.encode()).digest() for text in texts]
    namespace = _namespace("texts", encoder, compute.of_torch)
    known = namespace.find(digests)
    if fresh := {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in known}:
        from labelwarp.encoders.towers import text_tower

        tower = text_tower(encoder, compute.torch_device(), compute.of_torch)
        with tqdm(desc="Reading the names", total=len(fresh), unit=" texts", delay=2, mininterval=1) as bar:
            for batch in batches(fresh, _TEXT_BATCH):
                known.update(
                    rows := dict(zip(batch, tower([fresh[digest] for digest in batch]), strict=True))
                )
                namespace.add(rows)
                bar.update(len(batch))
        namespace.merge_small_files()
    return np.stack([known[digest] for digest in digests])


def _namespace(holds: str, encoder: Encoder, precision: str, **recipe: Any) -> Namespace:
    identity = {"encoder": encoder.origin, "revision": encoder.revision, "precision": precision}
    return Namespace({"holds": holds, **identity, **recipe}, encoder.name)


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    pending = iter(items)
    return iter(lambda: list(islice(pending, size)), [])
