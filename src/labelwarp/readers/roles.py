"""The names of splits and of the unlabelled, which stand for something other than a class."""

from collections.abc import Mapping
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from labelwarp.errors import choose
from labelwarp.readers.words import vocabulary, words
from labelwarp.taxonomy.labels import spelling
from labelwarp.taxonomy.names import folded

Image = TypeVar("Image", covariant=True)

PARTS = ("train", "val", "test")
UNLABELLED, IGNORE, CLASS = "unlabelled", "ignore", "class"

_PART_WORDS = {
    **dict.fromkeys(vocabulary("train training trn trainval trainset trainingset traindata"), "train"),
    **dict.fromkeys(vocabulary("val valid validation validate validating valset dev eval evaluation"), "val"),
    **dict.fromkeys(vocabulary("test testing tst testset testdata holdout heldout"), "test"),
}
_FILLERS = vocabulary("set sets data dataset split image images img imgs photos pictures files")
_UNLABELLED = vocabulary(
    "unlabelled unlabeled nolabel nolabels notlabelled notlabeled withoutlabel withoutlabels tolabel noclass "
    "tobelabelled tobelabeled unannotated unsorted unclassified uncategorized uncategorised untagged unsup"
)
_GAPS = vocabulary("n/a #n/a n.a. <na> nan ? ?? ???")
_IMAGE_FOLDERS = vocabulary("images image imgs img data photos pictures jpegimages jpg files media")
_TABLE_FOLDERS = vocabulary(
    "annotation annotations label labels meta metadata csv table tables list lists splits export exports"
)


class Entry(NamedTuple, Generic[Image]):
    image: Image
    label: str | None = None
    part: str | None = None
    group: str | None = None
    picked: str | None = None
    state: str | None = None


Entries = list[Entry[Path]]


class Roles:
    """What the user said that a name stands for, or else what it plainly does."""

    def __init__(self, treat: Mapping[str, str] | None) -> None:
        known = {role: role for role in (*PARTS, UNLABELLED, IGNORE, CLASS)} | {"unlabeled": UNLABELLED}
        self._given = {
            spelling(str(name)): choose(known, role, "role") for name, role in (treat or {}).items()
        }

    def given(self, name: str) -> str | None:
        return self._given.get(spelling(name)) if self._given else None

    def of(self, name: str) -> str | None:
        """`training_set` is a split, and `test_tube` is not."""
        if role := self.given(name):
            return role
        if name.lower() in _GAPS:
            return UNLABELLED
        if "".join(word for word in folded(name).split() if word not in _FILLERS) in _UNLABELLED:
            return UNLABELLED
        part, rest = part_in(name)
        return None if rest else part

    def part(self, name: str) -> str | None:
        return role if (role := self.of(name)) in PARTS else None


def holds_images(folder: str) -> bool:
    """Whether a folder's name only says that there are images in it."""
    return folder.lower() in _IMAGE_FOLDERS


def holds_tables(folder: str) -> bool:
    """Whether a folder's name only says that there are tables in it."""
    return bool(words(folder)) and words(folder) <= _TABLE_FOLDERS


def part_in(name: str) -> tuple[str | None, frozenset[str]]:
    """The one split that a name mentions, and its other words: `seg_train` has `seg`."""
    parts = {_PART_WORDS[word] for word in words(name) if word in _PART_WORDS}
    return parts.pop() if len(parts) == 1 else None, words(name).difference(_PART_WORDS, _FILLERS)
