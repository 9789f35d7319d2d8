"""CIFAR-100 (Krizhevsky 2009), as published and in its two few-shot class splits."""

# ruff: noqa: SIM905

from labelwarp.downloads import RemoteFile
from labelwarp.research.data.cache import Request
from labelwarp.research.data.image_set import TEST, TRAIN, ImageSet
from labelwarp.research.data.sources.cifar import SIZE, CifarFiles
from labelwarp.research.data.sources.published import ClassSplit, PublishedSet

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
)
_FILES = CifarFiles(
    title="CIFAR-100",
    classes=CLASSES,
    batches={"train": TRAIN, "test": TEST},
    folders=("cifar-100-binary", "cifar-100-python"),
    label_bytes=2,
    label_key="fine_labels",
)
CIFAR100 = PublishedSet(
    name="cifar100",
    size=SIZE,
    class_sizes=dict.fromkeys(CLASSES, 600),
    downloads=(ARCHIVE,),
    find_official=_FILES.find,
    read_official=_FILES.read,
)


def load(request: Request) -> ImageSet:
    return CIFAR100.split_by_image(request)


def load_cifar_fs(request: Request) -> ImageSet:
    return CIFAR100.split_by_class(request, CIFAR_FS)


def load_fc100(request: Request) -> ImageSet:
    return CIFAR100.split_by_class(request, FC100)
