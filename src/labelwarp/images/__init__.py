"""Finding and decoding image files."""

from labelwarp.images.decode import PREPROCESSING, load_image, load_images
from labelwarp.images.find import find_images
from labelwarp.images.listing import Listing, list_labelled

__all__ = ["PREPROCESSING", "Listing", "find_images", "list_labelled", "load_image", "load_images"]
