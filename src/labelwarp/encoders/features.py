"""The features of images and texts: from the cache, or else from the encoders."""

import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, Unpack

import numpy as np

from labelwarp.encoders.catalogue import Encoder, find_encoders, patch_encoder
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.digests import content_digests
from labelwarp.encoders.passes import Output, Passes, batches, namespace_of
from labelwarp.encoders.patches import kept_rows
from labelwarp.encoders.running import pace_of
from labelwarp.errors import LabelwarpError
from labelwarp.images.decode import Preprocessing, Source, find_white, refuse_damaged
from labelwarp.keywords import EmbeddingKeywords, pick, takes
from labelwarp.progress import progress_bar
from labelwarp.readers.damaged import undecodable
from labelwarp.readers.find import Pictures, find_sources

_STORED_TOGETHER, _TEXT_BATCH = 8, 32
_FILES_BETWEEN_MERGES = 80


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
        labelled: np.ndarray | None = None,
        last_patches: bool = False,
    ) -> None:
        """The cache keeps the patches of a sample and of the `labelled` (n,), perhaps their last too."""
        digests = content_digests(images)
        self.passes = passes = Passes(images, digests, encoders, preprocessing, compute)
        outputs = [Output(number, "images") for number in range(len(encoders))]
        self._known = {output: passes.namespace(output).find(digests) for output in outputs}
        self._lacking = {output: set(digests) - known.keys() for output, known in self._known.items()}
        self.with_patches = np.empty(0, np.int64)  # rows
        if (number := patch_encoder(encoders)) is not None:
            labelled = np.zeros(len(digests), bool) if labelled is None else labelled
            self.with_patches = kept_rows(digests, labelled)
            kept = {digests[row] for row in self.with_patches}
            for output in (Output(number, holds) for holds in ("patches", "layouts")):
                self._lacking[output] = kept - passes.namespace(output).held()
            if last_patches:
                output, kept = (
                    Output(number, "last_patches"),
                    {digests[row] for row in self.with_patches if labelled[row]},
                )
                self._lacking[output] = kept - passes.namespace(output).held()

    def missing(self) -> list[int]:
        """The rows that some encoder has yet to see."""
        lacking = set().union(*self._lacking.values())
        return [row for row, digest in enumerate(self.passes.digests) if digest in lacking]

    def complete(self, title: str = "Embedding", progress: OnProgress | None = None) -> Encoded:
        """Encode and store what is missing, and return all the features."""
        if count := len(set().union(*self._lacking.values())):
            self._store(count, title, progress)
        digests, known = self.passes.digests, list(self._known.values())
        widths = [len(each[digests[0]]) for each in known]
        features = np.empty((len(digests), sum(widths)), np.float32)
        for each, block in zip(known, np.hsplit(features, np.cumsum(widths[:-1])), strict=True):
            np.stack([each[digest] for digest in digests], out=block)
        return Encoded(features, widths, digests, count)

    def _store(self, count: int, title: str, progress: OnProgress | None) -> None:
        together = max(_STORED_TOGETHER, pace_of(self.passes.compute).batch)
        namespaces = {output: self.passes.namespace(output) for output in self._lacking}
        encoded = self.passes.encode(self._lacking)
        with progress_bar(title, total=count, smoothing=0.05) as bar:
            for files, batch in enumerate(batches(encoded, together), start=1):
                bar.update(len(batch))
                if progress:
                    progress(min(files * together, count), count)
                for output, namespace in namespaces.items():
                    if rows := {digest: found[output] for digest, found in batch if output in found}:
                        self._known.get(output, {}).update(rows)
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
    namespace = namespace_of("texts", encoder, compute.of_torch)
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
