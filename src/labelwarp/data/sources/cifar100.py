"""CIFAR-100 (Krizhevsky 2009) and its two few-shot class splits."""

# ruff: noqa: SIM905

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwarp.data.cache import Example
from labelwarp.data.image_set import ImageSet
from labelwarp.data.sources.published import ClassSplit, PublishedSet
from labelwarp.data.sources.request import Request
from labelwarp.data.sources.untrusted import archive_members, integers, unpickle_dict
from labelwarp.downloads import RemoteFile
from labelwarp.errors import LabelwarpError

# In the order of the archives' fine labels.
CLASSES = """
apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus butterfly camel can
castle caterpillar cattle chair chimpanzee clock cloud cockroach couch crab crocodile cup dinosaur dolphin
elephant flatfish forest fox girl hamster house kangaroo keyboard lamp lawn_mower leopard lion lizard
lobster man maple_tree motorcycle mountain mouse mushroom oak_tree orange orchid otter palm_tree pear
pickup_truck pine_tree plain plate poppy porcupine possum rabbit raccoon ray road rocket rose sea seal shark
shrew skunk skyscraper snail snake spider squirrel streetcar sunflower sweet_pepper table tank telephone
television tiger tractor train trout tulip turtle wardrobe whale willow_tree wolf woman worm
""".split()

# Bertinetto et al. 2019.
CIFAR_FS = ClassSplit(
    validation="""
    beaver beetle butterfly camel cattle crab crocodile flatfish lamp maple_tree motorcycle otter sea shark
    television tractor
    """.split(),
    test="""
    baby bed bicycle chimpanzee fox leopard man pickup_truck plain poppy rocket rose snail sweet_pepper
    table telephone wardrobe whale woman worm
    """.split(),
)

# Oreshkin et al. 2018: whole superclasses are held out.
FC100 = ClassSplit(
    validation="""
    bear camel cattle chimpanzee crab elephant hamster kangaroo leopard lion lobster mouse rabbit shrew
    snail spider squirrel tiger wolf worm
    """.split(),
    test="""
    baby beaver bee beetle boy butterfly caterpillar cockroach dolphin fox girl man otter porcupine possum
    raccoon seal skunk whale woman
    """.split(),
)

ARCHIVE = RemoteFile(
    "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
    sha256="58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
    size=168_513_733,
)
MAX_UNPACKED_BYTES = 500_000_000
_FLAVOURS = {"cifar-100-binary": ("train.bin", "test.bin"), "cifar-100-python": ("train", "test")}
_BATCH_NAMES = {name for names in _FLAVOURS.values() for name in names}
_PIXEL_BYTES = 3 * 32 * 32


def load_cifar_fs(request: Request) -> ImageSet:
    return CIFAR100.load(request, CIFAR_FS)


def load_fc100(request: Request) -> ImageSet:
    return CIFAR100.load(request, FC100)


def _find_official(local: Path) -> list[Path]:
    if local.is_file():
        return [] if local.suffix.lower() in (".csv", ".tsv") else [local]
    choices = []
    for flavour, batches in _FLAVOURS.items():
        choices += [[local / f"{flavour}{suffix}"] for suffix in (".tar.gz", ".tar")]
        choices += [[folder / name for name in batches] for folder in (local, local / flavour)]
    present = ([file for file in files if file.is_file()] for files in choices)
    return next(filter(None, present), [])


def _read_official(file: Path) -> Iterator[Example]:
    found = False
    for name, content in _batches(file):
        found = True
        try:
            labels, planes = _parse_binary(content) if name.endswith(".bin") else _parse_pickle(content, file)
            if not np.isin(labels, range(len(CLASSES))).all():
                raise ValueError("a label is out of range")
        except LabelwarpError:
            raise
        except ValueError as error:
            raise LabelwarpError(
                f"{file}: {name} is not CIFAR-100 data ({error}). Get a fresh copy."
            ) from None
        for label, image in zip(labels, planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), strict=True):
            yield Example(image, CLASSES[label])
    if not found:
        raise LabelwarpError(f"{file} holds no CIFAR-100 data. The official archive is {ARCHIVE.url}")


def _batches(file: Path) -> Iterator[tuple[str, bytes]]:
    if file.name not in _BATCH_NAMES:
        yield from archive_members(file, _BATCH_NAMES, MAX_UNPACKED_BYTES)
    elif file.stat().st_size > MAX_UNPACKED_BYTES:
        raise LabelwarpError(
            f"{file} is over the limit of {MAX_UNPACKED_BYTES:,} bytes. Use the official file."
        )
    else:
        yield file.name, file.read_bytes()


def _parse_binary(content: bytes) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Labels (n,) and colour planes (n, 3072), from records of a coarse label, a fine label and pixels."""
    if not content or len(content) % (2 + _PIXEL_BYTES):
        raise ValueError("it is cut short")
    records = np.frombuffer(content, np.uint8).reshape(-1, 2 + _PIXEL_BYTES)
    return records[:, 1], records[:, 2:]


def _parse_pickle(content: bytes, file: Path) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    batch = unpickle_dict(io.BytesIO(content), file)
    labels, planes = integers(batch.get("fine_labels")), integers(batch.get("data"))
    if labels.ndim != 1 or planes.dtype != np.uint8 or planes.shape != (len(labels), _PIXEL_BYTES):
        raise ValueError(f"{labels.size} labels come with {planes.dtype} data of shape {planes.shape}")
    return labels, planes


CIFAR100 = PublishedSet(
    name="cifar100",
    size=32,
    classes=CLASSES,
    images_per_class=600,
    downloads=(ARCHIVE,),
    find_official=_find_official,
    read_official=_read_official,
)
