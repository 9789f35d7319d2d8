"""Images with more than eight bits a channel, which Pillow's own conversion would clip or darken."""

import re
import sys
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile

from labelwarp.images.opening import load, opened

_DEEP_COLOUR = re.compile(r"(RGBA?;16)([BLN])")
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def is_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Only an image that is not yet loaded can tell."""
    return bool(image.tile and _DEEP_COLOUR.fullmatch(_raw_mode(image.tile[0].args)))


def deep_colour_values(path: Path, high: Image.Image) -> np.ndarray:
    """Pillow keeps each value's high byte. Told the other byte order, it keeps the low one."""
    with opened(path) as low:
        for place, tile in enumerate(low.tile):
            swapped = _DEEP_COLOUR.sub(lambda mode: mode[1] + _OTHER_ORDER[mode[2]], _raw_mode(tile.args))
            args = (swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped
            low.tile[place] = tile._replace(args=args)
        load(low)
        return np.asarray(high).astype(np.uint16) << 8 | np.asarray(low)


def white_of(values: np.ndarray, robust: bool = True) -> int | None:
    """The top of the fewest bits, from eight, that hold the colours. Fractions of one have none.

    If `robust`, a value counts only as far as a square of four pixels reaches it, so a hot pixel does not.
    """
    colours = values[..., :3] if values.ndim == 3 else values
    low, high = colours.min(), colours.max()
    if values.dtype.kind == "f" and low >= 0 and high <= 1:
        return None
    if not (low >= 0 and high < 2**32) or (values.dtype.kind == "f" and (colours % 1).any()):
        raise ValueError(
            f"its values run from {low:g} to {high:g}, and are neither from 0 to 1 nor whole numbers from 0"
        )
    if robust and min(colours.shape[:2]) > 1:
        pairs = np.minimum(colours[1:], colours[:-1])
        high = np.minimum(pairs[:, 1:], pairs[:, :-1]).max()
    return 2 ** max(8, int(high).bit_length()) - 1


def to_bytes(values: np.ndarray, white: int | None, robust: bool = False) -> np.ndarray:
    """Under a `white` of 65535 this is the high byte. Without one, the image's own is used."""
    if (own := white_of(values, robust)) is None:
        return np.rint(values.clip(0, 1) * 255).astype(np.uint8)
    if values.shape[2:] == (4,):  # Opacity uses the whole range, whatever the sensor gave.
        return np.dstack([to_bytes(values[..., :3], white, robust), to_bytes(values[..., 3], None)])
    white = white or own
    if own > white and (values > white).mean() > 0.5:
        raise ValueError(f"most of its values lie above {white}, which is taken as white")
    return (values * np.float32(256 / (white + 1))).clip(max=255).astype(np.uint8)


def grey_of(levels: np.ndarray, image: Image.Image) -> Image.Image:
    """A deep grey image, from its `levels` in bytes."""
    # Pillow inverts such a TIFF only if it has eight bits or fewer.
    white_is_zero = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
    return _grey(255 - levels if white_is_zero else levels, image)


def high_byte_grey(image: Image.Image) -> Image.Image:
    """What models of version 1 were trained on."""
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(f"its values run from {values.min():g} to {values.max():g}, outside 0 to {white}")
    return _grey(to_bytes(values, white), image)


def _grey(levels: np.ndarray, original: Image.Image) -> Image.Image:
    grey = Image.fromarray(levels)
    if "transparency" in original.info:
        grey.putalpha(Image.fromarray(np.asarray(original) != original.info["transparency"]))
    return grey


def _raw_mode(args: object) -> str:
    return str(args[0] if isinstance(args, tuple) and args else args)
