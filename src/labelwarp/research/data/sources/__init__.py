"""The data sets, by name."""

from collections.abc import Callable
from pathlib import Path

from labelwarp.errors import choose
from labelwarp.research.data.cache import Request
from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.data.sources import cifar10, cifar100, folder, glyphs, mini_imagenet, mnist

__all__ = ["SOURCES", "load_image_set"]

SOURCES: dict[str, Callable[[Request], ImageSet]] = {
    "glyphs": glyphs.load,
    "cifar_fs": cifar100.load_cifar_fs,
    "fc100": cifar100.load_fc100,
    "mini_imagenet": mini_imagenet.load,
    "cifar100": cifar100.load,
    "cifar10": cifar10.load,
    "mnist": mnist.load_digits,
    "fashion_mnist": mnist.load_fashion,
    "folder": folder.load,
}


def load_image_set(
    name: str, *, cache: Path, local: Path | None = None, size: int | None = None, skip_damaged: bool = False
) -> ImageSet:
    """A data set, downloaded and decoded into `cache` on first use.

    `local` is a copy to read instead of downloading, or for `folder` the user's images.
    `size` is the side in pixels of a `folder`'s images; the named data sets have their own.
    """
    load = choose(SOURCES, name, "data set")
    location = None if local is None else Path(local).expanduser()
    return load(Request(Path(cache).expanduser(), location, size, skip_damaged))
