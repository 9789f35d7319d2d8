"""Passing images through the encoders, for whatever the cache lacks of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from labelwarp.encoders.cache import Namespace
from labelwarp.encoders.catalogue import Encoder, patch_encoder
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.running import open_tower, pace_of
from labelwarp.images.decode import Preprocessing, Source, decode_each, refuse_damaged
from labelwarp.progress import progress_bar
from labelwarp.threads import thread_map

T = TypeVar("T")

_DERIVED_TOGETHER = 256


class Output(NamedTuple):
    """One kind of thing that the cache holds of images."""

    encoder: int
    holds: str  # a key of what a `Tower` gives


Lacking = Mapping[Output, set[bytes]]
"""The digests for which each output is wanted."""


@dataclass(frozen=True, eq=False)
class Passes:
    images: Sequence[Source]
    digests: list[bytes]  # equal for copies of one image
    encoders: Sequence[Encoder]
    preprocessing: Preprocessing
    compute: Compute

    def namespace(self, output: Output, **recipe: Any) -> Namespace:
        encoder, precision = self.encoders[output.encoder], self.compute.of_images
        return namespace_of(
            output.holds, encoder, precision, preprocessing=asdict(self.preprocessing), **recipe
        )

    def encode(self, lacking: Lacking) -> Iterator[tuple[bytes, dict[Output, np.ndarray]]]:
        """Run each image through the encoders whose outputs lack it, and yield those outputs."""
        unseen: dict[int, set[bytes]] = {}
        for output, digests in lacking.items():
            unseen.setdefault(output.encoder, set()).update(digests)
        size, wanted = self.preprocessing.size, set().union(*unseen.values())
        towers = {at: open_tower(self.encoders[at], size, self.compute) for at in unseen if unseen[at]}
        images = {key: image for key, image in zip(self.digests, self.images, strict=True) if key in wanted}

        def encode(batch: list[tuple[bytes, Any]]) -> dict[bytes, dict[Output, np.ndarray]]:
            refuse_damaged(image for _, image in batch)
            found: dict[bytes, dict[Output, np.ndarray]] = {digest: {} for digest, _ in batch}
            for number, tower in towers.items():
                pixels = {digest: image for digest, image in batch if digest in unseen[number]}
                for holds, rows in tower(list(pixels.values())).items() if pixels else ():
                    for digest, row in zip(pixels, rows, strict=True):
                        if digest in lacking.get(output := Output(number, holds), ()):
                            found[digest][output] = row
            return found

        decoded = zip(images, decode_each(list(images.values()), self.preprocessing), strict=True)
        together, threads = pace_of(self.compute)
        encoded = thread_map(encode, batches(decoded, together), threads)
        return (image for batch in encoded for image in batch.items())

    def stacked(self, holds: str, rows: np.ndarray) -> np.ndarray:
        """The `patches`, the `last_patches` or the `layouts` of some rows."""
        found = dict(self._stream(holds, {self.digests[row] for row in rows}))
        return np.stack([found[self.digests[row]] for row in rows])

    def derived(
        self, rows: np.ndarray, work: Callable[[bytes, np.ndarray], np.ndarray], **recipe: Any
    ) -> np.ndarray:
        """Stack the `work` on each row's digest and patches. The cache keeps the results by `recipe`."""
        namespace = self.namespace(self._output("details"), **recipe)
        found = namespace.find(digests := [self.digests[row] for row in rows])
        if lacking := set(digests) - found.keys():
            results = thread_map(lambda each: (each[0], work(*each)), self._stream("patches", lacking))
            shown = progress_bar("Looking for unusual places", results, len(lacking), delay=2)
            for batch in map(dict, batches(shown, _DERIVED_TOGETHER)):
                found |= batch
                namespace.add_if_possible(batch)
        return np.stack([found[digest] for digest in digests])

    def _stream(self, holds: str, digests: set[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        """Yield from the cache, and then encode the rest without storing it."""
        output, lacking = self._output(holds), set(digests)
        for digest, stored in self.namespace(output).stream(digests):
            lacking.remove(digest)
            yield digest, stored
        yield from ((digest, found[output]) for digest, found in self.encode({output: lacking}))

    def _output(self, holds: str) -> Output:
        number = patch_encoder(self.encoders)
        assert number is not None
        return Output(number, holds)


def namespace_of(holds: str, encoder: Encoder, precision: str, **recipe: Any) -> Namespace:
    identity = {"encoder": encoder.origin, "revision": encoder.revision, "precision": precision}
    return Namespace({"holds": holds, **identity, **recipe}, encoder.name)


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    pending = iter(items)
    return iter(lambda: list(islice(pending, size)), [])
