"""Colour profiles. The encoders learnt from sRGB, and a wider gamut looks dull if it is taken for that."""

import io
from functools import lru_cache

from PIL import Image, ImageCms


def in_srgb(image: Image.Image, profile: object) -> Image.Image:
    """Convert an RGB image from its ICC profile. One that is damaged, or not of RGB, is ignored."""
    transform = _to_srgb(profile) if isinstance(profile, bytes) else None
    return transform.apply(image) if transform else image


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        # Without its cache of the last pixel, threads can share a transform.
        flags = ImageCms.Flags.NOCACHE
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), "RGB", "RGB", flags=flags)
    except (OSError, ImageCms.PyCMSError):
        return None
