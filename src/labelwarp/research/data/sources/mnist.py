"""MNIST (LeCun, Cortes and Burges) and Fashion-MNIST (Xiao, Rasul and Vollgraf 2017).

Their IDX files have a big-endian header, and then one byte for each pixel or label.
"""

import gzip
import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwarp.downloads import RemoteFile
from labelwarp.errors import LabelwarpError
from labelwarp.research.data.cache import Example
from labelwarp.research.data.image_set import TEST, TRAIN
from labelwarp.research.data.sources.published import PublishedSet
from labelwarp.research.data.sources.untrusted import decompressed

SIZE = 28
MAX_ITEMS = 100_000
_UNSIGNED_BYTES = 0x0800
_PARTS = {"train": TRAIN, "t10k": TEST}
_KINDS = ("images-idx3-ubyte", "labels-idx1-ubyte")


@dataclass(kw_only=True)
class IdxSet(PublishedSet):
    size = SIZE

    torchvision_folder: str

    def find_official(self, local: Path) -> list[Path]:
        """Each file of images, followed by its labels."""
        if local.is_file() and "ubyte" in local.name:
            raise LabelwarpError(f"{local} is one of four files. Give the folder that holds them.")
        folders = (local, local / "raw", local / self.torchvision_folder / "raw")
        return next(filter(None, map(_pairs_in, folders)), [])

    def read_official(self, files: list[Path]) -> Iterator[Example]:
        for image_file, label_file in zip(files[::2], files[1::2], strict=True):
            images, labels = _read_items(image_file, (SIZE, SIZE)), _read_items(label_file, ())
            if len(images) != len(labels):
                raise LabelwarpError(
                    f"{label_file} has {len(labels):,} labels for {len(images):,} images. Get a fresh copy."
                )
            if (labels >= len(self.classes)).any():
                raise LabelwarpError(f"{label_file} has a label that is out of range. Get a fresh copy.")
            part = _PARTS[image_file.name.partition("-")[0]]
            for image, label in zip(images, labels.tolist(), strict=True):
                yield Example(image[..., None].repeat(3, axis=2), self.classes[label], part)


def downloads_at(address: str, *sha256: str) -> tuple[RemoteFile, ...]:
    """List the four files, given the checksums of the training images and labels, then of the test ones."""
    urls = (f"{address}/{prefix}-{kind}.gz" for prefix in _PARTS for kind in _KINDS)
    return tuple(RemoteFile(*known) for known in zip(urls, sha256, strict=True))


def _pairs_in(folder: Path) -> list[Path]:
    files: list[Path] = []
    for prefix in _PARTS:
        pair = {f"{prefix}-{kind}": _find_file(folder, f"{prefix}-{kind}") for kind in _KINDS}
        if len(missing := [name for name, file in pair.items() if file is None]) == 1:
            raise LabelwarpError(f"{folder} lacks {missing[0]}. Add it, gzipped or not.")
        files += filter(None, pair.values())
    return files


def _find_file(folder: Path, name: str) -> Path | None:
    # Some unpackers restore the name inside the gzip header, which has a dot before `idx`.
    spellings = (name, f"{name}.gz", name.replace("-idx", ".idx"))
    return next((folder / spelling for spelling in spellings if (folder / spelling).is_file()), None)


def _read_items(path: Path, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Read and check one IDX file. -> (n, *shape)"""
    header = struct.Struct(f">{2 + len(shape)}I")
    try:
        with path.open("rb") as file:
            stream = decompressed(file)
            magic, count, *found = header.unpack(stream.read(header.size))
            if magic != _UNSIGNED_BYTES + 1 + len(shape) or tuple(found) != shape:
                raise ValueError("it has another header")
            if count > MAX_ITEMS:
                raise ValueError(f"it claims {count:,} items, over the limit of {MAX_ITEMS:,}")
            # Asking for one byte more finds a surplus, and makes gzip compare its checksum.
            content = stream.read(count * math.prod(shape) + 1)
        if len(content) != count * math.prod(shape):
            raise ValueError(f"it does not hold the {count:,} items that it claims")
    except (ValueError, struct.error, gzip.BadGzipFile, EOFError, zlib.error) as error:
        what = f"{SIZE}×{SIZE} images" if shape else "labels"
        reason = "it is cut short" if isinstance(error, struct.error) else error
        raise LabelwarpError(f"{path} is not an IDX file of {what} ({reason}). Get a fresh copy.") from None
    return np.frombuffer(content, np.uint8).reshape(count, *shape)


DIGITS = list("0123456789")
ARTICLES = "t_shirt trouser pullover dress coat sandal shirt sneaker bag ankle_boot".split()  # noqa: SIM905

MNIST = IdxSet(
    name="mnist",
    classes=DIGITS,
    class_sizes=dict(zip(DIGITS, (6903, 7877, 6990, 7141, 6824, 6313, 6876, 7293, 6825, 6958), strict=True)),
    downloads=downloads_at(
        "https://ossci-datasets.s3.amazonaws.com/mnist",
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
    torchvision_folder="MNIST",
)

FASHION_MNIST = IdxSet(
    name="fashion_mnist",
    classes=ARTICLES,
    class_sizes=dict.fromkeys(ARTICLES, 7000),
    downloads=downloads_at(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ),
    torchvision_folder="FashionMNIST",
    # No folder can have the official name "T-shirt/top", so copies respell it or use the label numbers.
    aliases=dict(zip(DIGITS, ARTICLES, strict=True))
    | dict.fromkeys(("t_shirt_top", "tshirt_top", "tshirt", "top"), "t_shirt"),
)
