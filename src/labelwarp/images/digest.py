"""Telling images apart by their content, whatever their names are."""

import hashlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from labelwarp.images.decode import Source
from labelwarp.images.opening import load


def content_digest(image: Source) -> bytes:
    """What cannot be read has a digest that no cache holds, and is reported when it is decoded."""
    if isinstance(image, Path):
        try:
            with image.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
        except OSError:
            return hashlib.sha256(b"unreadable " + bytes(image)).digest()
    if isinstance(image, np.ndarray):
        return hashlib.sha256(f"{image.dtype} {image.shape}".encode() + image.tobytes()).digest()
    try:
        load(image, shared=True)
        pixels = image.tobytes()
    except Exception:  # Pillow's decoders raise many types on damaged data.
        return hashlib.sha256(b"unreadable").digest()
    exif = {}
    with suppress(Exception):  # Unreadable metadata does not spoil the pixels.
        exif = dict(image.getexif())
    looks = (image.mode, image.size, image.getpalette(), image.info.get("transparency"), exif)
    return hashlib.sha256(repr(looks).encode() + pixels).digest()


def fingerprint(image: Source | bytes) -> str:
    """A short form of an image's digest, by which a model knows the images that it was fitted on."""
    return (image if isinstance(image, bytes) else content_digest(image))[:6].hex()
