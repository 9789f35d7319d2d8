"""MNIST (LeCun, Cortes and Burges) and Fashion-MNIST (Xiao, Rasul and Vollgraf 2017)."""

# ruff: noqa: SIM905

from labelwarp.downloads import RemoteFile
from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.data.sources.idx import SIZE, IdxFiles
from labelwarp.research.data.sources.published import PublishedSet
from labelwarp.research.data.sources.request import Request

# In the order of the files' labels.
DIGITS = list("0123456789")
ARTICLES = "t_shirt trouser pullover dress coat sandal shirt sneaker bag ankle_boot".split()

_DIGIT_FILES = IdxFiles(DIGITS, torchvision_folder="MNIST")
_DIGIT_ADDRESS = "https://ossci-datasets.s3.amazonaws.com/mnist"
MNIST = PublishedSet(
    name="mnist",
    size=SIZE,
    class_sizes=dict(zip(DIGITS, (6903, 7877, 6990, 7141, 6824, 6313, 6876, 7293, 6825, 6958), strict=True)),
    downloads=(
        RemoteFile(
            f"{_DIGIT_ADDRESS}/train-images-idx3-ubyte.gz",
            sha256="440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
            size=9_912_422,
        ),
        RemoteFile(
            f"{_DIGIT_ADDRESS}/train-labels-idx1-ubyte.gz",
            sha256="3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
            size=28_881,
        ),
        RemoteFile(
            f"{_DIGIT_ADDRESS}/t10k-images-idx3-ubyte.gz",
            sha256="8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
            size=1_648_877,
        ),
        RemoteFile(
            f"{_DIGIT_ADDRESS}/t10k-labels-idx1-ubyte.gz",
            sha256="f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
            size=4_542,
        ),
    ),
    find_official=_DIGIT_FILES.find,
    read_official=_DIGIT_FILES.read,
)

_FASHION_FILES = IdxFiles(ARTICLES, torchvision_folder="FashionMNIST")
_FASHION_ADDRESS = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com"
FASHION_MNIST = PublishedSet(
    name="fashion_mnist",
    size=SIZE,
    class_sizes=dict.fromkeys(ARTICLES, 7000),
    downloads=(
        RemoteFile(
            f"{_FASHION_ADDRESS}/train-images-idx3-ubyte.gz",
            sha256="3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            size=26_421_880,
        ),
        RemoteFile(
            f"{_FASHION_ADDRESS}/train-labels-idx1-ubyte.gz",
            sha256="a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            size=29_515,
        ),
        RemoteFile(
            f"{_FASHION_ADDRESS}/t10k-images-idx3-ubyte.gz",
            sha256="346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            size=4_422_102,
        ),
        RemoteFile(
            f"{_FASHION_ADDRESS}/t10k-labels-idx1-ubyte.gz",
            sha256="67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
            size=5_148,
        ),
    ),
    find_official=_FASHION_FILES.find,
    read_official=_FASHION_FILES.read,
    # No folder can have the official name "T-shirt/top", so copies respell it or use the label numbers.
    aliases=dict(zip(DIGITS, ARTICLES, strict=True))
    | dict.fromkeys(("t_shirt_top", "tshirt_top", "tshirt", "top"), "t_shirt"),
)


def load_digits(request: Request) -> ImageSet:
    return MNIST.split_by_image(request)


def load_fashion(request: Request) -> ImageSet:
    return FASHION_MNIST.split_by_image(request)
