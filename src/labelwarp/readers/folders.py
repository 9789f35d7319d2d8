"""What the folders around each image say: its class, its split, or that it has no label."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from os.path import commonprefix
from pathlib import Path

from labelwarp.cells import is_utf8
from labelwarp.errors import LabelwarpError, choose, counted, listed
from labelwarp.readers.find import Folder, images_by_folder
from labelwarp.readers.lookalikes import only_photos
from labelwarp.readers.marks import is_no_class
from labelwarp.readers.notes import Caution, Notes
from labelwarp.readers.roles import (
    CLASS,
    IGNORE,
    PARTS,
    UNLABELLED,
    Entries,
    Entry,
    Roles,
    holds_images,
    part_in,
)

_ANY, _GROUP, _SPLIT = "any", "group", "split"


def read_folders(root: Path, layout: str | None, roles: Roles, notes: Notes) -> Entries:
    found = images_by_folder(root, notes)
    if empty := ["/".join(folder) for folder, files in found.items() if not files]:
        notes.append(Caution(f"These folders in {root} hold no images and are left out: {listed(empty)}."))
    found = only_photos(found, roles, notes)
    tree = _Tree(found, roles, notes)
    meaning = tree.inferred() if layout is None else dict(tree.laid_out(layout))
    _describe(meaning, notes)
    entries: Entries = []
    for folder, files in found.items():
        named = defaultdict(list)
        for depth, name in enumerate(folder, 1):
            named[meaning.get(folder[:depth])].append(name)
        if named[IGNORE]:
            continue
        # macOS spells accents in folder names differently from other systems.
        label = "" if named[UNLABELLED] else unicodedata.normalize("NFC", "/".join(named[CLASS]))
        if not is_utf8(label):
            raise LabelwarpError(f"The folder name {label!a} in {root} is not valid UTF-8. Rename it.")
        part = next((part for part in PARTS if named[part]), None)
        # Two classes may each number their groups from 1.
        grouped = [depth for depth in range(1, len(folder) + 1) if meaning.get(folder[:depth]) == _GROUP]
        group = "/".join(folder[: grouped[-1]]) if grouped else None
        entries += [Entry(file, label or None, part, group) for file in files]
    if any(entry.label for entry in entries) and () in found:
        loose = f"{counted(len(found[()]), 'image')} in no class folder: {listed(found[()], 3)}"
        notes.append(Caution(f"Unlabelled, {loose}."))
    return entries


class _Tree:
    """Gives each folder one meaning: a role, a level of the layout, or a class."""

    def __init__(self, found: Mapping[Folder, object], roles: Roles, notes: Notes) -> None:
        self._with_images, self._roles, self._notes = found, roles, notes
        self._children: dict[Folder, dict[str, None]] = defaultdict(dict)
        for folder in found:
            for depth, name in enumerate(folder):
                self._children[folder[:depth]][name] = None

    def laid_out(self, layout: str) -> Iterator[tuple[Folder, str]]:
        known = {level: level for level in (CLASS, _SPLIT, _GROUP, _ANY)}
        levels = [
            choose(known, level.strip(), "level of the layout") for level in layout.strip("/").split("/")
        ]
        deeper = CLASS if levels[-1] == CLASS else _ANY
        for parent, names in self._children.items():
            level = levels[len(parent)] if len(parent) < len(levels) else deeper
            for name in names:
                role = self._aside((*parent, name)) or level
                if role == _SPLIT and not (role := self._roles.part(name) or part_in(name)[0] or ""):
                    raise LabelwarpError(f"Which split is {name!r}? Say so as in --treat {name}=test.")
                yield (*parent, name), role

    def inferred(self) -> dict[Folder, str]:
        meaning = dict(self._below((), in_split=False))
        splits = {folder for folder, role in meaning.items() if role in PARTS}
        # What an archive unpacks to: the folders above all the splits, if the classes come below them.
        wrapper = commonprefix([split[:-1] for split in splits])  # noqa: RUF071
        if wrapper and any(role == CLASS and folder[:-1] in splits for folder, role in meaning.items()):
            classes = [folder for folder, role in meaning.items() if role == CLASS]
            if all(wrapper[: len(folder)] == folder[: len(wrapper)] for folder in classes):
                meaning |= {tuple(wrapper[:depth]): _ANY for depth in range(1, len(wrapper) + 1)}
        return meaning

    def _below(self, parent: Folder, in_split: bool) -> Iterator[tuple[Folder, str]]:
        names = []
        for name in self._children[parent]:
            if role := self._aside((*parent, name)):
                yield (*parent, name), role
            else:
                names.append(name)
        splits = {} if in_split else self._splits(parent, names)
        has_loose_classes = self._has_loose_classes(parent, names, splits)
        for name in names:
            folder = (*parent, name)
            if splits and name not in splits and not has_loose_classes and self._given(folder) != CLASS:
                yield folder, IGNORE
                continue
            only_wraps = len(names) == 1 and self._only_wraps(folder, in_split)
            yield folder, splits.get(name) or (_ANY if only_wraps else CLASS)
            yield from self._below(folder, in_split or name in splits)

    def _given(self, folder: Folder) -> str | None:
        return self._roles.given("/".join(folder)) or self._roles.given(folder[-1])

    def _aside(self, folder: Folder) -> str | None:
        role = self._given(folder) or self._roles.of(folder[-1])
        return role if role in (UNLABELLED, IGNORE) else None

    def _splits(self, parent: Folder, names: list[str]) -> dict[str, str]:
        """Which of these sibling folders are splits. Among other classes, `train` is a vehicle."""
        given = {name: self._given((*parent, name)) for name in names}
        mentions = {name: part_in(name) for name in names if not given[name] and part_in(name)[0]}
        splits = {name: role for name, role in given.items() if role and role in PARTS}
        for name, (part, rest) in mentions.items():
            has_twin = any(other != part and same == rest for other, same in mentions.values())
            if part and (not rest or has_twin):
                splits[name] = part
        nested = [name for name in splits if self._children.get((*parent, name))]
        if any(given[name] for name in splits) or (len(splits) > 1 and nested):
            return splits
        if self._has_loose_classes(parent, names, splits):
            return splits
        if 0 < len(splits) == len(names) and (len(splits) > 1 or nested or self._has_split_cousin(parent)):
            return splits
        if nested:
            self._notes.append(
                Caution(
                    f"{'/'.join((*parent, nested[0]))} is read as a group of classes, not as a split, "
                    f"because of its neighbours. --treat {nested[0]}={splits[nested[0]]} overrides that."
                )
            )
        return {}

    def _has_loose_classes(self, parent: Folder, names: list[str], splits: Mapping[str, str]) -> bool:
        """`cat/` and `dog/` beside `test/cat/` are the training images."""
        inside = {name for split in splits for name in self._children.get((*parent, split), ())}
        shared = inside.intersection(names).difference(splits)
        return "train" not in splits.values() and bool(shared or any(map(is_no_class, inside)))

    def _has_split_cousin(self, parent: Folder) -> bool:
        """With splits inside the classes, a rare class may have only `train`."""
        cousins = (self._children.get((*parent[:-1], name), ()) for name in self._children[parent[:-1]])
        others = (names for names in cousins if names is not self._children[parent])
        return bool(parent) and any(names and all(map(self._roles.part, names)) for names in others)

    def _only_wraps(self, folder: Folder, in_split: bool) -> bool:
        """`oak/images`, or the second `seg_train` of `seg_train/seg_train`."""
        if self._given(folder) or folder[:-1] in self._with_images:
            return False
        repeats = in_split and folder[-2] == folder[-1] and part_in(folder[-1])[0] is not None
        among_others = bool(self._children.get(folder)) or len(self._children[folder[:-2]]) > 1
        return holds_images(folder[-1]) or (repeats and among_others)


def _split_named(part: str, folders: list[str]) -> str:
    return part if folders == [part] else f"{listed(folders, 3)} as {part}"


def _describe(meaning: Mapping[Folder, str], notes: Notes) -> None:
    def named(*roles: str) -> list[str]:
        return sorted({folder[-1] for folder, role in meaning.items() if role in roles})

    if splits := [_split_named(part, named(part)) for part in PARTS if named(part)]:
        notes.append(f"Splits, by folder: {'; '.join(splits)}. --layout and --treat override that.")
    if names := named(_ANY):
        notes.append(f"These folders name no class: {listed(names, 5)}. --layout overrides that.")
    if names := named(UNLABELLED):
        notes.append(
            f"The images in {listed(names)} are unlabelled. --treat {names[0]}=class overrides that."
        )
    if names := named(IGNORE):
        remedy = f"To use it, give --treat {names[0]}=train or {names[0]}=unlabelled."
        notes.append(Caution(f"Left out, as no split and no class: the folder {listed(names)}. {remedy}"))
