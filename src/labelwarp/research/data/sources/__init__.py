"""The data sets, by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from labelwarp.errors import choose
from labelwarp.research.data.cache import Request
from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.data.sources import cifar, folder, glyphs, mini_imagenet, mnist

SOURCES: dict[str, Callable[[Request], ImageSet]] = {
    "glyphs": glyphs.load,
    "cifar_fs": partial(cifar.CIFAR100.split_by_class, cifar.CIFAR_FS),
    "fc100": partial(cifar.CIFAR100.split_by_class, cifar.FC100),
    "mini_imagenet": partial(mini_imagenet.MINI_IMAGENET.split_by_class, mini_imagenet.SPLIT),
    "cifar100": cifar.CIFAR100.split_by_image,
    "cifar10": cifar.CIFAR10.split_by_image,
    "mnist": mnist.MNIST.split_by_image,
    "fashion_mnist": mnist.FASHION_MNIST.split_by_image,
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
