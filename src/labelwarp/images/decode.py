"""From an image to a square of RGB bytes, by one recipe for training and prediction."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from labelwarp.errors import LabelwarpError, counted
from labelwarp.images import depth
from labelwarp.images.colour import in_srgb
from labelwarp.images.opening import load, opened
from labelwarp.images.tiff import tiff_pixels
from labelwarp.threads import thread_map, usable_cores

T = TypeVar("T")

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

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_NEVER_DEEP = (".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".gif", ".bmp", ".heic", ".heif", ".avif")
_IMAGES_PER_JOB = 16
_MOST_LISTED = 100
_FEW_COLOURS = 8


@dataclass(frozen=True)
class Preprocessing:
    """Version 1 keeps the central square, and later ones squeeze the whole frame.

    Version 3 also converts colours to sRGB, combines a TIFF's channels, and ignores hot pixels.
    """

    size: int
    version: int = 3
    white: int | None = None
    """In images of more than eight bits, from `find_white`. Without it, each has a scale of its own."""
    channels: tuple[int, ...] | None = None
    """Those of a TIFF, from 1, that become red, green and blue."""


@dataclass(frozen=True)
class Damaged:
    """A file that gave no image: its `path` (such as `<image 3>` for one in memory), and the `reason`."""

    path: Path
    reason: str

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


def describe_preprocessing(preprocessing: Preprocessing) -> dict[str, Any]:
    """The recipe in words, for a program that has only the model file."""
    if preprocessing.version == 1:
        return PREPROCESSING | {"white": None}
    return PREPROCESSING | {
        "version": preprocessing.version,
        "white": preprocessing.white,
        "sixteen_bit": "min(255, floor(value * 256 / (white + 1))); without a white, "
        "that of the fewest bits that hold the image",
        "resize": "PIL.Image.resize: the whole frame, squeezed to the input size, with antialiasing",
        "large_jpeg": "PIL.Image.draft: decoded at no less than twice the input size",
        "colour": "RGB; after the resize, converted from the image's RGB profile to sRGB",
        "channels": preprocessing.channels,
    }


def decode_each(
    sources: Sequence[Source], preprocessing: Preprocessing
) -> Iterator[NDArray[np.uint8] | Damaged]:
    """One outcome an image, in order, holding only a few in memory."""
    if preprocessing.version == 1:
        return _each(partial(_as_in_version_1, size=preprocessing.size), sources)
    return _each(partial(_squared, recipe=preprocessing), sources)


def find_white(sources: Sequence[Source], channels: Sequence[int] | None = None) -> int | None:
    """One scale for all the images of more than eight bits, so that the dark ones stay darker."""
    possible = [one for one in sources if not (isinstance(one, Path) and one.suffix.lower() in _NEVER_DEEP)]
    whites = _each(partial(_white, channels=channels), possible)
    return max((white for white in whites if isinstance(white, int)), default=None)


def load_images(
    paths: Iterable[Path],
    size: int,
    *,
    whole_frame: bool = False,
    white: int | None = None,
    channels: Sequence[int] | None = None,
    version: int = Preprocessing.version,
) -> NDArray[np.uint8]:
    """(n, size, size, 3): each upright image's central square, or its `whole_frame` squeezed.

    `white`, `channels` and `version` are those of a model's `preprocessing`. Without a `white`, it is found
    from the images. One error lists the damaged files.
    """
    sources = [as_source(path) for path in paths]
    require_size(size)
    recipe = Preprocessing(
        size, version, white or find_white(sources, channels), tuple(channels or ()) or None
    )
    images = refuse_damaged(_each(partial(_squared, recipe=recipe, whole_frame=whole_frame), sources))
    return np.array(images, np.uint8).reshape(len(sources), size, size, 3)


def as_source(image: object) -> Source:
    if isinstance(image, str | os.PathLike):
        return Path(image)
    if isinstance(image, Image.Image):
        return image
    if hasattr(image, "__array__") and (pixels := np.asarray(image)).ndim:
        return pixels
    raise LabelwarpError(f"{image!r:.60} is no image. Give a path, a PIL image or an array of pixels.")


def name_of(source: Source, position: int) -> Path:
    return source if isinstance(source, Path) else Path(f"<image {position}>")


def require_size(size: int) -> None:
    if not 1 <= size <= MAX_SIZE:
        raise LabelwarpError(f"The image size is {size}; it must be from 1 to {MAX_SIZE} pixels.")


def refuse_damaged(outcomes: Iterable[T | Damaged]) -> list[T]:
    """One error lists all the damaged images."""
    found = list(outcomes)
    if damaged := [outcome for outcome in found if isinstance(outcome, Damaged)]:
        raise LabelwarpError(f"{describe(damaged)}\nReplace or remove what is listed.")
    return [outcome for outcome in found if not isinstance(outcome, Damaged)]


def describe(damaged: Sequence[Damaged]) -> str:
    count = counted(len(damaged), "image")
    rest = [f"and {len(damaged) - _MOST_LISTED:,} more"] if len(damaged) > _MOST_LISTED else []
    return "\n  ".join([f"{count} cannot be read:", *map(str, damaged[:_MOST_LISTED]), *rest])


def _each(work: Callable[[Source], T], sources: Sequence[Source]) -> Iterator[T | Damaged]:
    def outcome(position: int) -> T | Damaged:
        try:
            return work(sources[position])
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise many types on damaged data.
            reason = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
            return Damaged(name_of(sources[position], position), reason)

    def job(start: int) -> list[T | Damaged]:
        return [outcome(position) for position in range(start, min(start + _IMAGES_PER_JOB, len(sources)))]

    # Threads suffice: Pillow releases the interpreter lock while it decodes and resizes.
    for outcomes in thread_map(job, range(0, len(sources), _IMAGES_PER_JOB), min(usable_cores(), 16)):
        yield from outcomes


def _squared(source: Source, recipe: Preprocessing, whole_frame: bool = True) -> NDArray[np.uint8]:
    image, profile = _picture(source, recipe, 2 * recipe.size if whole_frame else None)
    squeeze_or_crop = Image.Image.resize if whole_frame else ImageOps.fit
    square = squeeze_or_crop(image, (recipe.size, recipe.size), Image.Resampling.BICUBIC)
    return np.asarray(in_srgb(square, profile))


def _as_in_version_1(source: Source, size: int) -> NDArray[np.uint8]:
    if isinstance(source, np.ndarray):
        return _squared(source, Preprocessing(size, 1, 65535 if source.dtype == np.uint16 else None), False)
    image, _ = _loaded(source)
    picture = _upright_rgb(depth.high_byte_grey(image) if depth.is_deep_grey(image) else image, image)
    return np.asarray(ImageOps.fit(picture, (size, size), Image.Resampling.BICUBIC))


def preview(source: Source, recipe: Preprocessing) -> Image.Image:
    """The whole image as the encoders' input is made from it, at most `recipe.size` pixels long."""
    picture, profile = _picture(source, recipe, recipe.size)
    (picture := picture.copy()).thumbnail((recipe.size, recipe.size))
    return in_srgb(picture, profile)


def flatness(file: Path) -> float:
    """The share of the pixels that have one of the commonest few colours. 0 for a damaged file."""

    def share(source: Source) -> float:
        small = _picture(source, Preprocessing(64))[0].resize((64, 64), Image.Resampling.NEAREST)
        counts = sorted(count for count, _ in small.getcolors(64 * 64) or ())
        return sum(counts[-_FEW_COLOURS:]) / sum(counts)

    (outcome,) = _each(share, [file])
    return 0 if isinstance(outcome, Damaged) else outcome


def _picture(
    source: Source, recipe: Preprocessing, least_side: int | None = None
) -> tuple[Image.Image, object]:
    """Upright and in RGB bytes, with its profile. A JPEG may be decoded smaller, down to `least_side`."""
    is_latest = recipe.version >= 3
    scaled = partial(depth.to_bytes, white=recipe.white, robust=is_latest)
    source = _with_channels(source, recipe.channels) if is_latest else source
    if isinstance(source, np.ndarray):
        pixels = _pixels(source)
        image = Image.fromarray(pixels if pixels.dtype == np.uint8 else scaled(pixels))
        return _upright_rgb(image, image), None
    image, deep_colour = _loaded(source, least_side)
    if deep_colour and isinstance(source, Path):
        shallow = Image.fromarray(scaled(depth.deep_colour_values(source, image)))
    else:
        shallow = depth.grey_of(scaled(np.asarray(image)), image) if depth.is_deep_grey(image) else image
    return _upright_rgb(shallow, image), is_latest and image.info.get("icc_profile")


def _with_channels(source: Source, channels: Sequence[int] | None) -> Source:
    pixels = tiff_pixels(source, channels) if isinstance(source, Path) else None
    return source if pixels is None else pixels


def _loaded(source: Path | Image.Image, least_side: int | None = None) -> tuple[Image.Image, bool]:
    """The image, and whether it holds only the high bytes of its file's colours."""
    if isinstance(source, Image.Image):
        load(source, shared=True)
        return source, False
    with opened(source) as image:
        deep_colour = depth.is_deep_colour(image)
        if least_side and image.format in ("JPEG", "MPO"):
            image.draft(None, (least_side, least_side))
        load(image)
        _orientation(image)  # A TIFF reads its metadata from the open file.
    return image, deep_colour


def _white(source: Source, channels: Sequence[int] | None) -> int | None:
    source = _with_channels(source, channels)
    if isinstance(source, np.ndarray):
        return None if (pixels := _pixels(source)).dtype == np.uint8 else depth.white_of(pixels)
    if isinstance(source, Image.Image):
        return depth.white_of(np.asarray(_loaded(source)[0])) if depth.is_deep_grey(source) else None
    with opened(source) as image:
        if not (deep_colour := depth.is_deep_colour(image)) and not depth.is_deep_grey(image):
            return None
        load(image)
        return depth.white_of(depth.deep_colour_values(source, image) if deep_colour else np.asarray(image))


def _pixels(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "buif":
        raise ValueError(f"its values are of the type {array.dtype}, not numbers")
    if not array.size or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"its shape is {array.shape}, not (H, W), (H, W, 3) or (H, W, 4); channels go last")
    pixels = array[..., 0] if array.shape[2:] == (1,) else array
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels


def _orientation(image: Image.Image) -> Image.Transpose | None:
    # ImageOps.exif_transpose also rewrites the metadata, which fails on some cameras' files.
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Unreadable metadata does not spoil the pixels.
        return None


def _upright_rgb(image: Image.Image, original: Image.Image) -> Image.Image:
    if (turn := _orientation(original)) is not None:
        image = image.transpose(turn)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, BACKGROUND), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
