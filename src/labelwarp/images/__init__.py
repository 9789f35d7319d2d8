"""Decoding images."""

from labelwarp.images.decode import PREPROCESSING, load_image, load_images

__all__ = ["PREPROCESSING", "load_image", "load_images"]
