"""Opening image files, without changing Pillow's limits or its list of formats."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from PIL import Image, ImageFile

MAX_PIXELS = 150_000_000

# Pillow knows more formats, and hands some of them to outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
_PNG = b"\x89PNG\r\n\x1a\n"
_PACKED_METADATA = (b"iCCP", b"zTXt", b"iTXt")
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The image with its header read. `load` decodes it."""
    with path.open("rb") as file:
        image = _identify(file)
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"more than the limit of {MAX_PIXELS:,} pixels")
        yield image


def load(image: Image.Image, *, shared: bool = False) -> None:
    """Decode the pixels. An image that is `shared` with the caller may be in several threads' hands."""
    if image.width * image.height > (Image.MAX_IMAGE_PIXELS or MAX_PIXELS):
        # Pillow warns of an attack below our limit. The lock guards the filter, and bounds the memory.
        with (
            _ONE_AT_A_TIME,
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        ):
            image.load()
    elif shared:
        with _ONE_AT_A_TIME:
            image.load()
    else:
        image.load()


def _identify(file: BinaryIO) -> ImageFile.ImageFile:
    """As `Image.open`, which would warn of large photos and needs HEIC registered for the whole process."""
    if not (start := file.read(16)):
        raise ValueError("the file is empty")
    Image.init()
    openers = [Image.OPEN[name] for name in _FORMATS if name in Image.OPEN]
    factories = [factory for factory, accepts in openers if accepts and accepts(start) is True]
    if start[4:8] == b"ftyp":
        from pillow_heif import HeifImageFile

        factories.append(HeifImageFile)
    for factory in factories:
        file.seek(0)
        with suppress(SyntaxError):
            try:
                return factory(file, "")
            except ValueError:
                if not start.startswith(_PNG):
                    raise
                return factory(_without_packed_metadata(file), "")
    raise ValueError("not an image in a known format")


def _without_packed_metadata(png: BinaryIO) -> BinaryIO:
    """Pillow refuses a profile or a comment of over 1 MB, and we use neither."""
    png.seek(0)
    kept = [png.read(len(_PNG))]
    while header := png.read(8):
        chunk = header + png.read(int.from_bytes(header[:4]) + 4)
        if header[4:] not in _PACKED_METADATA:
            kept.append(chunk)
    return io.BytesIO(b"".join(kept))
