"""The user's own images: class folders, or a table of paths and labels."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from labelwarp.errors import LabelwarpError
from labelwarp.images import PREPROCESSING
from labelwarp.images.decode import Damaged, Preprocessing, decode_each, require_size
from labelwarp.progress import progress_bar
from labelwarp.readers.listing import Listing, list_labelled
from labelwarp.research.data.cache import Example, Recipe, Request, cached, file_stamps
from labelwarp.research.data.image_set import TEST, TRAIN, UNASSIGNED, VALIDATION, ImageSet

DEFAULT_SIZE = 32
_PARTS = {None: UNASSIGNED, "train": TRAIN, "val": VALIDATION, "test": TEST}


def load(request: Request) -> ImageSet:
    if request.local is None:
        raise LabelwarpError("The data set 'folder' needs the path of your image folder or CSV of labels.")
    size = DEFAULT_SIZE if request.size is None else request.size
    require_size(size)
    listing = list_labelled(request.local)
    if not any(listing.labels):
        raise LabelwarpError(
            f"No image in {request.local} has a label. Put each class in a folder of its own, "
            "or give a CSV of paths and labels."
        )
    if request.local.is_file() and not any(path.exists() for path in listing.paths):
        raise LabelwarpError(
            f"None of the images in {request.local} exists; the first would be {listing.paths[0]}. "
            "Make the paths absolute, or relative to the table's folder."
        )
    recipe = listing_recipe("folder", request.local, listing, size, check_duplicates=True)
    return cached(recipe, request)


def listing_recipe(
    name: str, location: Path, listing: Listing, size: int, *, check_duplicates: bool
) -> Recipe:
    def examples() -> Iterator[Example | Damaged]:
        decoded = decode_each(listing.paths, Preprocessing(size, version=1))
        outcomes = progress_bar("Decoding", decoded, len(listing.paths), delay=1)
        for outcome, path, label, part in zip(
            outcomes, listing.paths, listing.labels, listing.parts, strict=True
        ):
            if isinstance(outcome, Damaged):
                yield outcome
            else:
                yield Example(outcome, label, _PARTS[part], path if check_duplicates else None)

    inputs = json.dumps([PREPROCESSING, file_stamps(listing.paths), listing.labels, listing.parts])
    return Recipe(name, location, size, hashlib.sha256(inputs.encode()).hexdigest(), examples)
