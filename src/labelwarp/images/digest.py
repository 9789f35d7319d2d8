"""Telling images apart by their content, whatever their names are."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from labelwarp.images.decode import Source
from labelwarp.images.opening import load


def content_digest(image: Source) -> bytes:
    if isinstance(image, Path):
        try:
            with image.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
        except OSError:
            return unreadable_digest(image)
    if isinstance(image, np.ndarray):
        return hashlib.sha256(f"{image.dtype} {image.shape}".encode() + image.tobytes()).digest()
    try:
        load(image, shared=True)
        pixels = image.tobytes()
    except Exception:  # Pillow's decoders raise many types on damaged data.
        return unreadable_digest(image)
    exif = {}
    with suppress(Exception):  # Unreadable metadata does not spoil the pixels.
        exif = dict(image.getexif())
    looks = (image.mode, image.size, image.getpalette(), image.info.get("transparency"), exif)
    return hashlib.sha256(repr(looks).encode() + pixels).digest()


def unreadable_digest(image: Source) -> bytes:
    """No cache holds it, so the image is reported when it is decoded."""
    return hashlib.sha256(b"unreadable " + (bytes(image) if isinstance(image, Path) else b"")).digest()


def fingerprint(image: Source | bytes) -> str:
    """A short form of an image's digest, by which a model knows the images that it was fitted on."""
    return (image if isinstance(image, bytes) else content_digest(image))[:6].hex()
