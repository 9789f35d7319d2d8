"""What the published data sets have in common: a download or a local copy, split by class or by image."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from labelwarp.downloads import RemoteFile, fetch
from labelwarp.errors import LabelwarpError, listed, suggestion
from labelwarp.readers.listing import Listing, list_labelled
from labelwarp.research.data.cache import Example, Recipe, Request, cached, file_stamps
from labelwarp.research.data.image_set import TEST, TRAIN, UNASSIGNED, VALIDATION, ImageSet
from labelwarp.research.data.sources.folder import listing_recipe


@dataclass(frozen=True)
class ClassSplit:
    """The classes held out for validation and for test. All others are for training."""

    validation: Collection[str]
    test: Collection[str]

    def part(self, name: str) -> int:
        return VALIDATION if name in self.validation else TEST if name in self.test else TRAIN


@dataclass(kw_only=True)
class PublishedSet(ABC):
    """A data set with official files, which a subclass finds and reads."""

    size: ClassVar[int]

    name: str
    classes: Sequence[str]
    """In the order of the official files' labels."""
    class_sizes: Mapping[str, int]
    """Each class, with its number of images in all parts together."""
    downloads: tuple[RemoteFile, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other folder names under which copies keep a class."""

    @abstractmethod
    def find_official(self, local: Path) -> list[Path]:
        """The official files at a local path; none if it is an image folder or a table."""

    @abstractmethod
    def read_official(self, files: list[Path]) -> Iterator[Example]:
        """Takes `downloads` or what `find_official` gave, in that order."""

    def split_by_class(self, split: ClassSplit, request: Request) -> ImageSet:
        """Load the images, and put each whole class in the part that `split` names."""
        decoded = self._load(request, pooled=True)
        parts = np.array([split.part(name) for name in decoded.classes], np.int8)[decoded.labels]
        fingerprint = hashlib.sha256(decoded.fingerprint.encode() + parts.tobytes()).hexdigest()
        return replace(decoded, parts=parts, fingerprint=fingerprint)

    def split_by_image(self, request: Request) -> ImageSet:
        """Load the images, each in the part that its file or folder names."""
        decoded = self._load(request, pooled=False)
        # The files of MNIST and Fashion-MNIST have the same names and shapes, and differ in these counts.
        for name, count in _class_sizes(decoded).items():
            if count > self.class_sizes[name]:
                raise LabelwarpError(
                    f"{request.local} holds {count:,} images of {name!r}, and {self.name} has only "
                    f"{self.class_sizes[name]:,}. Check that it is a copy of this data set."
                )
        return decoded

    def _load(self, request: Request, *, pooled: bool) -> ImageSet:
        decoded = cached(self._recipe(request, pooled), request)
        return replace(decoded, complete=_class_sizes(decoded) == self.class_sizes)

    def _recipe(self, request: Request, pooled: bool) -> Recipe:
        name, local = self.name if pooled else f"{self.name}_by_image", request.local
        if local is None:
            stamp = repr([remote.checksum for remote in self.downloads])
            fetched = (fetch(remote, request.cache / "downloads" / self.name) for remote in self.downloads)
            return Recipe(name, None, self.size, stamp, lambda: self._read(fetched, pooled))
        if not local.exists():
            raise LabelwarpError(
                f"The local copy {local} does not exist. Correct the path, or unset it to download."
            )
        if files := self.find_official(local):
            return Recipe(name, local, self.size, file_stamps(files), lambda: self._read(files, pooled))
        # The published sets repeat a few images themselves, which is not the user's to mend.
        return listing_recipe(name, local, self._list(local, pooled), self.size, check_duplicates=False)

    def _read(self, files: Iterable[Path], pooled: bool) -> Iterator[Example]:
        for example in self.read_official(list(files)):
            yield example._replace(part=UNASSIGNED) if pooled else example

    def _list(self, local: Path, pooled: bool) -> Listing:
        """List a copy that consists of image files."""
        listing = list_labelled(local)
        official = {label: self._official_name(label) for label in set(listing.labels) if label}
        if unknown := sorted(set(official.values()) - set(self.class_sizes)):
            raise LabelwarpError(
                f"{local} has classes that are not in {self.name}: {listed(unknown)}."
                f"{suggestion(unknown[0], self.class_sizes)} For your own images use the data set 'folder'."
            )
        if None in listing.labels:
            raise LabelwarpError(
                f"{listing.paths[listing.labels.index(None)]} has no class. A copy of {self.name} "
                "needs each image in a folder that is named after its class."
            )
        labels: list[str | None] = [official[label] for label in listing.labels if label]
        return Listing(listing.paths, labels, [None] * len(labels) if pooled else listing.parts)

    def _official_name(self, label: str) -> str:
        """Return the class that a label's innermost folder names."""
        name = re.sub(r"[\s_-]+", "_", label.rpartition("/")[2].strip().lower())
        return self.aliases.get(name, name)


def _class_sizes(images: ImageSet) -> dict[str, int]:
    return dict(zip(images.classes, np.bincount(images.labels).tolist(), strict=True))
