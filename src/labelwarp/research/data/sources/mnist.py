"""MNIST (LeCun, Cortes and Burges) and Fashion-MNIST (Xiao, Rasul and Vollgraf 2017)."""

# ruff: noqa: SIM905

from labelwarp.research.data.image_set import ImageSet
from labelwarp.research.data.sources.idx import SIZE, IdxFiles, downloads_at
from labelwarp.research.data.sources.published import PublishedSet
from labelwarp.research.data.sources.request import Request

# In the order of the files' labels.
DIGITS = list("0123456789")
ARTICLES = "t_shirt trouser pullover dress coat sandal shirt sneaker bag ankle_boot".split()

_DIGIT_FILES = IdxFiles(DIGITS, torchvision_folder="MNIST")
MNIST = PublishedSet(
    name="mnist",
    size=SIZE,
    class_sizes=dict(zip(DIGITS, (6903, 7877, 6990, 7141, 6824, 6313, 6876, 7293, 6825, 6958), strict=True)),
    downloads=downloads_at(
        "https://ossci-datasets.s3.amazonaws.com/mnist",
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
    find_official=_DIGIT_FILES.find,
    read_official=_DIGIT_FILES.read,
)

_FASHION_FILES = IdxFiles(ARTICLES, torchvision_folder="FashionMNIST")
FASHION_MNIST = PublishedSet(
    name="fashion_mnist",
    size=SIZE,
    class_sizes=dict.fromkeys(ARTICLES, 7000),
    downloads=downloads_at(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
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
