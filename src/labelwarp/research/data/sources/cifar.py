"""CIFAR-10 and CIFAR-100 (Krizhevsky 2009): batches of records or pickles, loose or in a tar archive."""

# ruff: noqa: SIM905

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelwarp.downloads import RemoteFile
from labelwarp.errors import LabelwarpError
from labelwarp.research.data.cache import Example
from labelwarp.research.data.image_set import TEST, TRAIN
from labelwarp.research.data.sources.published import ClassSplit, PublishedSet
from labelwarp.research.data.sources.untrusted import (
    archive_members,
    integers,
    require_at_most,
    unpickle_dict,
)

SIZE = 32
MAX_UNPACKED_BYTES = 500_000_000
_PIXEL_BYTES = 3 * SIZE * SIZE


@dataclass(kw_only=True)
class Cifar(PublishedSet):
    size = SIZE

    title: str
    batches: Mapping[str, int]
    """The name of each pickle, with its part. The binary flavour adds `.bin`."""
    folders: tuple[str, str]
    """What the binary and the Python archive unpack to."""
    label_bytes: int
    """How many labels start a binary record. The last is the class."""
    label_key: str

    def find_official(self, local: Path) -> list[Path]:
        if local.is_file():
            return [] if local.suffix.lower() in (".csv", ".tsv", ".xlsx") else [local]
        choices = []
        for flavour, ending, unpacked in zip(("binary", "python"), (".bin", ""), self.folders, strict=True):
            choices += [[local / f"{self.title.lower()}-{flavour}{suffix}"] for suffix in (".tar.gz", ".tar")]
            for folder in (local, local / unpacked):
                choices.append([folder / f"{name}{ending}" for name in self.batches])
        present = ([file for file in files if file.is_file()] for files in choices)
        return next(filter(None, present), [])

    def read_official(self, files: list[Path]) -> Iterator[Example]:
        for file in files:
            seen = set()
            for name, content in self._contents(file):
                if (batch := name.removesuffix(".bin")) in seen:
                    raise LabelwarpError(f"{file} holds the batch {batch} twice. Use the official archive.")
                seen.add(batch)
                for label, image in zip(*self._parse(file, name, content), strict=True):
                    yield Example(image, self.classes[label], self.batches[batch])
            if not seen:
                raise LabelwarpError(
                    f"{file} holds no {self.title} data. Correct the path, or unset it to download."
                )

    def _contents(self, file: Path) -> Iterator[tuple[str, bytes]]:
        names = {f"{name}{ending}" for name in self.batches for ending in (".bin", "")}
        if file.name in names:
            require_at_most(MAX_UNPACKED_BYTES, file)
            yield file.name, file.read_bytes()
        else:
            yield from archive_members(file, names, MAX_UNPACKED_BYTES)

    def _parse(self, file: Path, name: str, content: bytes) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Labels (n,) and images (n, 32, 32, 3)."""
        try:
            labels, planes = self._records(content) if name.endswith(".bin") else self._pickle(content, file)
            if not np.isin(labels, range(len(self.classes))).all():
                raise ValueError("a label is out of range")
        except LabelwarpError:
            raise
        except ValueError as error:
            raise LabelwarpError(
                f"{file}: {name} is not {self.title} data ({error}). Get a fresh copy."
            ) from None
        return labels, planes.reshape(-1, 3, SIZE, SIZE).transpose(0, 2, 3, 1)

    def _records(self, content: bytes) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Labels (n,) and colour planes (n, 3072)."""
        if not content or len(content) % (self.label_bytes + _PIXEL_BYTES):
            raise ValueError("it is cut short")
        records = np.frombuffer(content, np.uint8).reshape(-1, self.label_bytes + _PIXEL_BYTES)
        return records[:, self.label_bytes - 1], records[:, self.label_bytes :]

    def _pickle(self, content: bytes, file: Path) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        batch = unpickle_dict(io.BytesIO(content), file)
        labels, planes = integers(batch.get(self.label_key)), integers(batch.get("data"))
        if labels.ndim != 1 or planes.dtype != np.uint8 or planes.shape != (len(labels), _PIXEL_BYTES):
            raise ValueError(f"{labels.size} labels come with {planes.dtype} data of shape {planes.shape}")
        return labels, planes


_CLASSES_10 = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
_ARCHIVE_10 = RemoteFile(
    "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
    sha256="c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
)
CIFAR10 = Cifar(
    name="cifar10",
    title="CIFAR-10",
    classes=_CLASSES_10,
    class_sizes=dict.fromkeys(_CLASSES_10, 6000),
    downloads=(_ARCHIVE_10,),
    batches={f"data_batch_{number}": TRAIN for number in range(1, 6)} | {"test_batch": TEST},
    folders=("cifar-10-batches-bin", "cifar-10-batches-py"),
    label_bytes=1,
    label_key="labels",
)

_CLASSES_100 = """
apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus butterfly camel can
castle caterpillar cattle chair chimpanzee clock cloud cockroach couch crab crocodile cup dinosaur dolphin
elephant flatfish forest fox girl hamster house kangaroo keyboard lamp lawn_mower leopard lion lizard
lobster man maple_tree motorcycle mountain mouse mushroom oak_tree orange orchid otter palm_tree pear
pickup_truck pine_tree plain plate poppy porcupine possum rabbit raccoon ray road rocket rose sea seal shark
shrew skunk skyscraper snail snake spider squirrel streetcar sunflower sweet_pepper table tank telephone
television tiger tractor train trout tulip turtle wardrobe whale willow_tree wolf woman worm
""".split()
_ARCHIVE_100 = RemoteFile(
    "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz",
    sha256="58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
)
CIFAR100 = Cifar(
    name="cifar100",
    title="CIFAR-100",
    classes=_CLASSES_100,
    class_sizes=dict.fromkeys(_CLASSES_100, 600),
    downloads=(_ARCHIVE_100,),
    batches={"train": TRAIN, "test": TEST},
    folders=("cifar-100-binary", "cifar-100-python"),
    label_bytes=2,
    label_key="fine_labels",
)

# CIFAR-100's two few-shot splits. Bertinetto et al. 2019.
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
