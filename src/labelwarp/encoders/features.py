"""The features of images and texts: from the cache, or else from the encoders."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any, NamedTuple, TypeVar, Unpack

import numpy as np

from labelwarp.encoders.cache import Namespace
from labelwarp.encoders.catalogue import Encoder, find_encoders, patch_encoder
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.digests import content_digests
from labelwarp.encoders.patches import kept_rows
from labelwarp.encoders.running import open_tower, pace_of
from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import Preprocessing, Source, decode_each, find_white, refuse_damaged
from labelwarp.keywords import EmbeddingKeywords, pick, takes
from labelwarp.progress import progress_bar
from labelwarp.readers.damaged import undecodable
from labelwarp.readers.find import Pictures, find_sources
from labelwarp.threads import thread_map

T = TypeVar("T")

_STORED_TOGETHER, _TEXT_BATCH = 8, 32
_FILES_BETWEEN_MERGES = 80


OnProgress = Callable[[int, int], None]
"""Is called with the number of images that are done, and their total."""


class Encoded(NamedTuple):
    features: np.ndarray  # (n, d): the encoders side by side, each with rows of length one
    widths: list[int]  # of each encoder's block
    digests: list[bytes]  # equal for copies of one image
    new: int  # how many images were not in the cache


class _Part(NamedTuple):
    """One kind of thing that the cache holds of images."""

    encoder: int
    holds: str  # a key of what a `Tower` gives


class ImageFeatures:
    """What the cache has of some images, before anything is encoded."""

    def __init__(
        self,
        images: Sequence[Source],
        encoders: Sequence[Encoder],
        preprocessing: Preprocessing,
        compute: Compute,
        labelled: np.ndarray | None = None,
    ) -> None:
        """The cache keeps the patches of a sample of the images, and of those that are `labelled` (n,)."""
        self._images, self._encoders = images, encoders
        self._preprocessing, self._compute = preprocessing, compute
        self._digests = digests = content_digests(images)
        parts = [_Part(number, "images") for number in range(len(encoders))]
        self._known = {part: self._namespace(part).find(digests) for part in parts}
        self._lacking = {part: set(digests) - known.keys() for part, known in self._known.items()}
        self._with_patches, self.kept = patch_encoder(encoders), np.empty(0, np.int64)
        if self._with_patches is not None:
            self.kept = kept_rows(digests, np.zeros(len(digests), bool) if labelled is None else labelled)
            for part in (_Part(self._with_patches, holds) for holds in ("patches", "layouts")):
                self._lacking[part] = {digests[row] for row in self.kept} - self._namespace(part).held()

    def missing(self) -> list[int]:
        """The rows that some encoder has yet to see."""
        lacking = set().union(*self._lacking.values())
        return [row for row, digest in enumerate(self._digests) if digest in lacking]

    def complete(self, title: str = "Embedding", progress: OnProgress | None = None) -> Encoded:
        """Encode and store what is missing, and return all the features."""
        if count := len(set().union(*self._lacking.values())):
            self._store(self._encode(self._lacking), count, title, progress)
        self._lacking, known = {}, list(self._known.values())
        widths = [len(each[self._digests[0]]) for each in known]
        features = np.empty((len(self._digests), sum(widths)), np.float32)
        for each, block in zip(known, np.hsplit(features, np.cumsum(widths[:-1])), strict=True):
            np.stack([each[digest] for digest in self._digests], out=block)
        self._known = {}
        return Encoded(features, widths, self._digests, count)

    def each(self, holds: str, rows: np.ndarray, work: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Stack the `work` on the `patches` or `layouts` of each row. What the cache lacks is encoded."""
        assert self._with_patches is not None
        part, digests = _Part(self._with_patches, holds), [self._digests[row] for row in rows]
        found = {digest: work(stored) for digest, stored in self._namespace(part).stream(digests)}
        if lacking := set(digests) - found.keys():
            encoded = progress_bar("Looking at the details", self._encode({part: lacking}), len(lacking))
            found |= {digest: work(parts[part]) for digest, parts in encoded}
        return np.stack([found[digest] for digest in digests])

    def _namespace(self, part: _Part) -> Namespace:
        encoder, precision = self._encoders[part.encoder], self._compute.of_images
        return _namespace(part.holds, encoder, precision, preprocessing=asdict(self._preprocessing))

    def _encode(self, lacking: dict[_Part, set[bytes]]) -> Iterator[tuple[bytes, dict[_Part, np.ndarray]]]:
        """Run each image through the encoders of the parts that lack it, and yield those parts."""
        unseen: dict[int, set[bytes]] = {}
        for part, digests in lacking.items():
            unseen.setdefault(part.encoder, set()).update(digests)
        size, wanted = self._preprocessing.size, set().union(*unseen.values())
        towers = {at: open_tower(self._encoders[at], size, self._compute) for at in unseen if unseen[at]}
        images = {key: image for key, image in zip(self._digests, self._images, strict=True) if key in wanted}

        def encode(batch: list[tuple[bytes, Any]]) -> dict[bytes, dict[_Part, np.ndarray]]:
            refuse_damaged(image for _, image in batch)
            found: dict[bytes, dict[_Part, np.ndarray]] = {digest: {} for digest, _ in batch}
            for number, tower in towers.items():
                pixels = {digest: image for digest, image in batch if digest in unseen[number]}
                for holds, rows in tower(list(pixels.values())).items() if pixels else ():
                    for digest, row in zip(pixels, rows, strict=True):
                        if digest in lacking.get(part := _Part(number, holds), ()):
                            found[digest][part] = row
            return found

        decoded = zip(images, decode_each(list(images.values()), self._preprocessing), strict=True)
        together, threads = pace_of(self._compute)
        encoded = thread_map(encode, batches(decoded, together), threads)
        return (image for batch in encoded for image in batch.items())

    def _store(
        self,
        encoded: Iterable[tuple[bytes, dict[_Part, np.ndarray]]],
        count: int,
        title: str,
        progress: OnProgress | None,
    ) -> None:
        together = max(_STORED_TOGETHER, pace_of(self._compute).batch)
        namespaces = {part: self._namespace(part) for part in self._lacking}
        with progress_bar(title, total=count, smoothing=0.05) as bar:
            for files, batch in enumerate(batches(encoded, together), start=1):
                bar.update(len(batch))
                if progress:
                    progress(min(files * together, count), count)
                for part, namespace in namespaces.items():
                    if rows := {digest: found[part] for digest, found in batch if part in found}:
                        self._known.get(part, {}).update(rows)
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
        with progress_bar("Reading the class names", total=len(fresh), unit="texts", delay=2) as bar:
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
