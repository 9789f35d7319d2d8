"""Decoding images."""

from labelwarp.images.decode import PREPROCESSING, load_images

__all__ = ["PREPROCESSING", "load_images"]
