"""CIFAR-10 (Krizhevsky 2009)."""

from labelwarp.downloads import RemoteFile
from labelwarp.research.data.cache import Request
from labelwarp.research.data.image_set import TEST, TRAIN, ImageSet
from labelwarp.research.data.sources.cifar import SIZE, CifarFiles
from labelwarp.research.data.sources.published import PublishedSet

# In the order of the archives' labels.
CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]

ARCHIVE = RemoteFile(
    "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
    sha256="c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
)
_FILES = CifarFiles(
    title="CIFAR-10",
    classes=CLASSES,
    batches={f"data_batch_{number}": TRAIN for number in range(1, 6)} | {"test_batch": TEST},
    folders=("cifar-10-batches-bin", "cifar-10-batches-py"),
    label_bytes=1,
    label_key="labels",
)
CIFAR10 = PublishedSet(
    name="cifar10",
    size=SIZE,
    class_sizes=dict.fromkeys(CLASSES, 6000),
    downloads=(ARCHIVE,),
    find_official=_FILES.find,
    read_official=_FILES.read,
)


def load(request: Request) -> ImageSet:
    return CIFAR10.split_by_image(request)
