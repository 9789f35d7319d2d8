"""Telling images apart by their content, whatever their names are."""

import hashlib
from pathlib import Path

import numpy as np

from labelwarp.images.decode import Source


def content_digest(image: Source) -> bytes:
    """A file that cannot be read has the digest of its name, and is reported when it is decoded."""
    if isinstance(image, Path):
        try:
            with image.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
        except OSError:
            return hashlib.sha256(b"unreadable " + bytes(image)).digest()
    if isinstance(image, np.ndarray):
        return hashlib.sha256(f"{image.dtype} {image.shape}".encode() + image.tobytes()).digest()
    looks = (
        image.mode,
        image.size,
        image.getpalette(),
        image.info.get("transparency"),
        dict(image.getexif()),
    )
    return hashlib.sha256(repr(looks).encode() + image.tobytes()).digest()


def fingerprint(image: Source | bytes) -> str:
    """A short form of an image's digest, by which a model knows the images that it was fitted on."""
    return (image if isinstance(image, bytes) else content_digest(image))[:6].hex()
