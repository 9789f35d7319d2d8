"""miniImageNet (Vinyals et al. 2016) in the split of Ravi and Larochelle 2017. Classes are WordNet ids."""

# ruff: noqa: SIM905

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from labelwarp.downloads import RemoteFile
from labelwarp.errors import LabelwarpError
from labelwarp.research.data.cache import Example
from labelwarp.research.data.sources.published import ClassSplit, PublishedSet
from labelwarp.research.data.sources.untrusted import integers, require_at_most, text, unpickle_dict

_TRAINING_CLASSES = """
n01532829 n01558993 n01704323 n01749939 n01770081 n01843383 n01910747 n02074367 n02089867 n02091831
n02101006 n02105505 n02108089 n02108551 n02108915 n02111277 n02113712 n02120079 n02165456 n02457408
n02606052 n02687172 n02747177 n02795169 n02823428 n02966193 n03017168 n03047690 n03062245 n03207743
n03220513 n03337140 n03347037 n03400231 n03476684 n03527444 n03676483 n03838899 n03854065 n03888605
n03908618 n03924679 n03998194 n04067472 n04243546 n04251144 n04258138 n04275548 n04296562 n04389033
n04435653 n04443257 n04509417 n04515003 n04596742 n04604644 n04612504 n06794110 n07584110 n07697537
n07747607 n09246464 n13054560 n13133613
""".split()
SPLIT = ClassSplit(
    validation="""
    n01855672 n02091244 n02114548 n02138441 n02174001 n02950826 n02971356 n02981792 n03075370 n03417042
    n03535780 n03584254 n03770439 n03773504 n03980874 n09256479
    """.split(),
    test="""
    n01930112 n01981276 n02099601 n02110063 n02110341 n02116738 n02129165 n02219486 n02443484 n02871525
    n03127925 n03146219 n03272010 n03544143 n03775546 n04146614 n04149813 n04418357 n04522168 n07613480
    """.split(),
)
CLASSES = sorted([*_TRAINING_CLASSES, *SPLIT.validation, *SPLIT.test])

_ADDRESS = "https://zenodo.org/records/7978538/files/mini-imagenet-cache-{}.pkl"
PICKLES = (
    RemoteFile(_ADDRESS.format("train"), md5="ee4e80dc7b716f3ceec891d199b5277a"),
    RemoteFile(_ADDRESS.format("validation"), md5="c1145a80890b88d54a67d6e0022d53a5"),
    RemoteFile(_ADDRESS.format("test"), md5="389b6c59d348b2e1ae9610f00a5e6724"),
)
MAX_PICKLE_BYTES = 2_000_000_000
SIZE = 84


class MiniImageNet(PublishedSet):
    size = SIZE

    def find_official(self, local: Path) -> list[Path]:
        if local.suffix == ".pkl":
            raise LabelwarpError(
                f"{local} is one of miniImageNet's three files. Give the folder that holds them."
            )
        files = [local / remote.name for remote in PICKLES]
        if not files[1].exists():  # Its name in other distributions.
            files[1] = local / "mini-imagenet-cache-val.pkl"
        missing = [remote for remote, file in zip(PICKLES, files, strict=True) if not file.is_file()]
        if 0 < len(missing) < len(files):
            raise LabelwarpError(f"{local} lacks {missing[0].name}. Get it from {missing[0].url}")
        return [] if missing else files

    def read_official(self, files: list[Path]) -> Iterator[Example]:
        for file in files:
            yield from _read_pickle(file)


def _read_pickle(file: Path) -> Iterator[Example]:
    require_at_most(MAX_PICKLE_BYTES, file)
    with file.open("rb") as stream:
        content = unpickle_dict(stream, file)
    try:
        images, members = integers(content.get("image_data")), content.get("class_dict")
        if images.dtype != np.uint8 or images.shape[1:] != (SIZE, SIZE, 3):
            raise ValueError(f"its images are {images.dtype} of shape {images.shape}")
        if not isinstance(members, dict):
            raise ValueError("it has no class_dict")
        unused = set(range(len(images)))
        for key, rows in members.items():
            if (name := text(key)) not in CLASSES:
                raise ValueError(f"it has the class {name!r}")
            for row in integers(rows).ravel().tolist():
                if row not in unused:
                    raise ValueError(f"image {row} is absent or listed twice")
                unused.remove(row)
                yield Example(images[row], name)
    except ValueError as error:
        raise LabelwarpError(f"{file} is not miniImageNet data ({error}). Get a fresh copy.") from None


MINI_IMAGENET = MiniImageNet(
    name="mini_imagenet", classes=CLASSES, class_sizes=dict.fromkeys(CLASSES, 600), downloads=PICKLES
)
