"""From an image file to a square of RGB bytes, by one recipe for training and prediction."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from labelwarp.errors import LabelwarpError

MAX_PIXELS = 150_000_000
MAX_SIZE = 4096
BACKGROUND = (255, 255, 255)

PREPROCESSING: dict[str, Any] = {
    "version": 1,
    "orientation": "apply the EXIF orientation",
    "sixteen_bit": "keep the high byte",
    "colour": "RGB",
    "background": list(BACKGROUND),
    "resize": "PIL.ImageOps.fit: the central square, resized to the input size",
    "resample": "bicubic",
    "layout": "NHWC",
    "dtype": "uint8",
}

Source = Path | Image.Image | np.ndarray
"""An image file, an open image, or pixels."""


@dataclass(frozen=True)
class Preprocessing:
    """Version 1 keeps the central square, and version 2 squeezes the whole frame."""

    size: int
    version: int = 2
    white: int | None = None


# Pillow knows more formats, and hands some of them to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TOO_LARGE = f"more than the limit of {MAX_PIXELS:,} pixels"
_FILES_PER_JOB = 16
_MOST_LISTED = 100


@dataclass(frozen=True)
class Damaged:
    """A file that gave no image."""

    path: Path
    reason: str

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


def load_image(path: Path, size: int) -> NDArray[np.uint8]:
    """The upright central square of an image, as (size, size, 3)."""
    return load_images([path], size)[0]


def load_images(paths: Iterable[Path], size: int) -> NDArray[np.uint8]:
    """(n, size, size, 3), decoded in parallel. One error lists the damaged files."""
    paths = [Path(path) for path in paths]
    require_size(size)
    images = np.empty((len(paths), size, size, 3), np.uint8)
    damaged = []
    for row, outcome in enumerate(decode_each(paths, Preprocessing(size, version=1))):
        if isinstance(outcome, Damaged):
            damaged.append(outcome)
        else:
            images[row] = outcome
    if damaged:
        raise LabelwarpError(f"{describe(damaged)}\nReplace or remove what is listed.")
    return images


def require_size(size: int) -> None:
    if not 1 <= size <= MAX_SIZE:
        raise LabelwarpError(f"The image size is {size}; it must be from 1 to {MAX_SIZE} pixels.")


def describe(damaged: Sequence[Damaged]) -> str:
    count = "1 image" if len(damaged) == 1 else f"{len(damaged):,} images"
    rest = [f"and {len(damaged) - _MOST_LISTED:,} more"] if len(damaged) > _MOST_LISTED else []
    return "\n  ".join([f"{count} cannot be read:", *map(str, damaged[:_MOST_LISTED]), *rest])


def decode_each(
    paths: Sequence[Source], preprocessing: Preprocessing
) -> Iterator[NDArray[np.uint8] | Damaged]:
    """One outcome a path, in order, holding only a few images in memory."""

    def job(start: int) -> list[NDArray[np.uint8] | Damaged]:
        return [_decode(path, preprocessing) for path in paths[start : start + _FILES_PER_JOB]]

    # Threads suffice: Pillow releases the interpreter lock while it decodes and resizes.
    workers = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[list[NDArray[np.uint8] | Damaged]]] = deque()
        for start in range(0, len(paths), _FILES_PER_JOB):
            pending.append(pool.submit(job, start))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def _decode(path: Source, preprocessing: Preprocessing) -> NDArray[np.uint8] | Damaged:
    size = preprocessing.size
    if not isinstance(path, Path):
        image = Image.fromarray(path) if isinstance(path, np.ndarray) else path
        return np.asarray(_to_rgb(image).resize((size, size), Image.Resampling.BICUBIC))
    try:
        with _open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                return Damaged(path, _TOO_LARGE)
            image.load()
            rgb = _to_rgb(_upright(image))
            if preprocessing.version > 1:
                rgb = rgb.resize((size, size), Image.Resampling.BICUBIC)
            elif rgb.size != (size, size):
                rgb = ImageOps.fit(rgb, (size, size), Image.Resampling.BICUBIC)
            return np.asarray(rgb)
    except Image.DecompressionBombError:
        return Damaged(path, _TOO_LARGE)
    except UnidentifiedImageError:
        return Damaged(path, "not an image in a known format" if path.stat().st_size else "the file is empty")
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many types on damaged data.
        return Damaged(path, getattr(error, "strerror", None) or str(error) or type(error).__name__)


def _open(path: Path) -> Image.Image:
    Image.init()
    return Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN])


def _upright(image: Image.Image) -> Image.Image:
    # ImageOps.exif_transpose also rewrites the metadata, which fails on some cameras' files.
    try:
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Unreadable metadata does not spoil the pixels.
        turn = None
    return image if turn is None else image.transpose(turn)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, BACKGROUND), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep greyscale, which Pillow's own conversion would clip."""
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(f"its values run from {values.min():g} to {values.max():g}, outside 0 to {white}")
    scaled = np.rint(values * 255) if image.mode == "F" else values >> 8
    grey = Image.fromarray(scaled.astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey
