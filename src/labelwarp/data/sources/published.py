"""What the published few-shot data sets have in common: a download or a local copy, and a class split."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from labelwarp.data.cache import Example, Recipe, cached, file_stamps
from labelwarp.data.image_set import TEST, TRAIN, VALIDATION, ImageSet
from labelwarp.data.sources.folder import listing_recipe
from labelwarp.data.sources.request import Request
from labelwarp.downloads import RemoteFile, fetch
from labelwarp.errors import LabelwarpError, listed, suggestion
from labelwarp.images import Listing, list_labelled


@dataclass(frozen=True)
class ClassSplit:
    """The classes held out for validation and for test. All others are for training."""

    validation: Collection[str]
    test: Collection[str]

    def part(self, name: str) -> int:
        return VALIDATION if name in self.validation else TEST if name in self.test else TRAIN


@dataclass(frozen=True)
class PublishedSet:
    name: str
    size: int
    classes: Collection[str]
    images_per_class: int
    downloads: tuple[RemoteFile, ...]
    find_official: Callable[[Path], list[Path]]
    """The official files at a local path; none if it is an image folder or a table."""
    read_official: Callable[[Path], Iterable[Example]]

    def load(self, request: Request, split: ClassSplit) -> ImageSet:
        decoded = cached(self._recipe(request), request.cache, skip_damaged=request.skip_damaged)
        parts = np.array([split.part(name) for name in decoded.classes], np.int8)[decoded.labels]
        return replace(
            decoded,
            parts=parts,
            fingerprint=hashlib.sha256(decoded.fingerprint.encode() + parts.tobytes()).hexdigest(),
            complete=np.bincount(decoded.labels).tolist() == [self.images_per_class] * len(self.classes),
        )

    def _recipe(self, request: Request) -> Recipe:
        local = request.local
        if local is None:
            stamp = repr([remote.checksums for remote in self.downloads])
            fetched = (fetch(remote, request.downloads) for remote in self.downloads)
            return Recipe(self.name, None, self.size, stamp, lambda: self._read(fetched))
        if not local.exists():
            raise LabelwarpError(
                f"The local copy {local} does not exist. Correct the path, or unset it to download."
            )
        if files := self.find_official(local):
            return Recipe(self.name, local, self.size, file_stamps(files), lambda: self._read(files))
        # The published sets repeat a few images themselves, which is not the user's to mend.
        return listing_recipe(self.name, local, self._list(local), self.size, check_duplicates=False)

    def _read(self, files: Iterable[Path]) -> Iterator[Example]:
        for file in files:
            yield from self.read_official(file)

    def _list(self, local: Path) -> Listing:
        """A copy as image files. Only the innermost folder names a class, and the splits are pooled."""
        listing = list_labelled(local)
        official = {
            label: label.rpartition("/")[2].lower().replace(" ", "_")
            for label in set(listing.labels)
            if label
        }
        if unknown := sorted(set(official.values()) - set(self.classes)):
            raise LabelwarpError(
                f"{local} has classes that are not in {self.name}: {listed(unknown)}."
                f"{suggestion(unknown[0], self.classes)} For your own images use the data set 'folder'."
            )
        if None in listing.labels:
            raise LabelwarpError(
                f"{listing.paths[listing.labels.index(None)]} has no class. A copy of {self.name} "
                "needs each image in a folder that is named after its class."
            )
        labels: list[str | None] = [official[label] for label in listing.labels if label]
        return Listing(listing.paths, labels, [None] * len(labels))
