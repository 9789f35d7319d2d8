"""The first step of the main job: everything that the user gave, read and checked against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from labelwarp.images.decode import Source
from labelwarp.readers.find import find_images
from labelwarp.readers.listing import list_labelled
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import Classes, choose_classes
from labelwarp.taxonomy.frequencies import Frequencies


@dataclass(frozen=True, eq=False)
class Dataset:
    """The first four fields have one entry an image."""

    images: Sequence[Source]
    labels: Sequence[str | None]
    """A class, a node above classes, or None. `classes.members` knows each one."""
    parts: Sequence[str | None]
    """"train", "val", "test", or None where the source does not say."""
    groups: Sequence[str | None]
    """Images of one group resemble each other, and are held out together."""
    classes: Classes
    descriptions: Mapping[str, str]
    """By the name of the class."""
    frequencies: Frequencies | None
    white: int | None
    """The value of white in the images that have more than eight bits."""
    notes: Sequence[str]
    """What was inferred, a line each."""


def read_dataset(images: Path, *, taxonomy: Path | None = None, unlabelled: Path | None = None) -> Dataset:
    listing = list_labelled(images)
    names = sorted({label for label in listing.labels if label})
    tree = Taxonomy.load(taxonomy) if taxonomy else Taxonomy.from_paths(name.split("/") for name in names)
    pool = find_images([unlabelled]) if unlabelled else []
    nothing = [None] * len(pool)
    return Dataset(
        images=[*listing.paths, *pool],
        labels=[*listing.labels, *nothing],
        parts=[*listing.parts, *nothing],
        groups=[None] * (len(listing.paths) + len(pool)),
        classes=choose_classes(names, tree),
        descriptions={},
        frequencies=None,
        white=None,
        notes=[],
    )
