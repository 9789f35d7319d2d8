"""Image files that are no photos of their own: masks, copies of a folder, and augmented versions."""

import filecmp
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from labelwarp.errors import counted, listed
from labelwarp.images.decode import flatness
from labelwarp.readers.find import Folder
from labelwarp.readers.notes import Caution, Notes
from labelwarp.readers.roles import CLASS, Entry, Image, Roles
from labelwarp.readers.words import vocabulary, words

Found = dict[Folder, list[Path]]

_MASK_WORDS = vocabulary(
    "mask masks seg segmentation segmentations gt truth groundtruth label labels labelids annotation "
    "annotations annotated anno overlay trimap trimaps"
)
_MASK_WORD = "|".join(sorted(_MASK_WORDS))
_MASK_NAME = re.compile(
    rf"(.+?)[ _.-]+(?:ground.)?({_MASK_WORD})[ _-]*\d*|({_MASK_WORD})[_-](.+)", re.IGNORECASE
)
_FLAT = 0.9  # the share of a mask's pixels that have one of a few colours
_AUGMENTED = re.compile(
    r"(\.rf\.[0-9a-f]{32}|[_-](aug(mented)?[_-]?\d*|[hv]?flip(ped)?[a-z]{0,2}|mirror(ed)?|rot(ated?)?[_-]?\d+|\d+deg))+$",
    re.IGNORECASE,
)
_SAMPLE = 5


def only_photos(found: Found, roles: Roles, notes: Notes) -> Found:
    """Leave out masks and copied folders, unless the user gave their name a role."""
    if copies := [folder for folder in _copied_folders(found) if not roles.given("/".join(folder))]:
        names = ["/".join(folder) for folder in copies]
        remedy = f"--treat {names[0]}={CLASS} overrides that."
        notes.append(Caution(f"Left out, as a copy of other folders: {listed(names, 3)}. {remedy}"))
        found = {key: files for key, files in found.items() if all(key[: len(c)] != c for c in copies)}
    masks = {file: word for file, word in _masks(found) if not roles.given(word)}
    if masks:
        remedy = f"--treat {next(iter(masks.values()))}={CLASS} overrides that."
        notes.append(Caution(f"Left out, {counted(len(masks), 'mask')}: {listed(masks, 3)}. {remedy}"))
    return {folder: kept for folder, files in found.items() if (kept := [f for f in files if f not in masks])}


def with_versions_grouped(entries: Sequence[Entry[Image]], notes: Notes) -> list[Entry[Image]]:
    """Augmented versions of one photo, which their names show, become a group unless they have one."""
    stems = [each.image.stem if isinstance(each.image, Path) and not each.group else "" for each in entries]
    originals = [_AUGMENTED.sub("", stem) for stem in stems]
    groups = [f"{entry.label}/{original}" for entry, original in zip(entries, originals, strict=True)]
    sizes = Counter(groups)
    versions = (g for g, stem, original in zip(groups, stems, originals, strict=True) if stem != original)
    shared = {group for group in versions if sizes[group] > 1}
    if shared:
        notes.append(
            f"Augmented versions of {counted(len(shared), 'photo')} are held out together, by their names."
        )
    return [
        entry._replace(group=g) if g in shared else entry for entry, g in zip(entries, groups, strict=True)
    ]


def _masks(found: Found) -> Iterator[tuple[Path, str]]:
    """Each mask, and the word that gave it away. A mask has a photo of its name."""
    elsewhere: dict[str, Path] = {}
    suspects: dict[str, list[Path]] = defaultdict(list)
    for folder, files in found.items():
        word = min((word for name in folder for word in words(name) & _MASK_WORDS), default=None)
        if word:
            suspects[word] += files
        else:
            elsewhere |= {file.stem: file for file in files}
        stems = {file.stem: file for file in files if file.suffix.lower() != ".png"}
        stems = {file.stem: file for file in files} | stems
        yield from ((f, name[1]) for f in files if (name := _named_after(f)) and name[0] in stems)
        twins = [(file, stems[file.stem]) for file in files if stems[file.stem] != file]
        if twins and _look_like_masks(twins):
            yield from ((file, "mask") for file, _ in twins)
    for word, files in suspects.items():
        photos = (
            (file, elsewhere.get(file.stem) or elsewhere.get((_named_after(file) or "_")[0]))
            for file in files
        )
        pairs = [(file, photo) for file, photo in photos if photo]
        if 2 * len(pairs) > len(files) and _look_like_masks(pairs, is_named=True):
            yield from ((file, word) for file in files)


def _named_after(file: Path) -> tuple[str, str] | None:
    """The stem and the word in `stem_mask` or `mask_stem`."""
    match = _MASK_NAME.fullmatch(file.stem)
    return match and (match[1] or match[4], match[2] or match[3])


def _look_like_masks(pairs: Sequence[tuple[Path, Path]], *, is_named: bool = False) -> bool:
    """A class may be called `mask`, and a photo may come in two formats, so the pixels decide."""
    sample = pairs[:: len(pairs) // _SAMPLE + 1]
    return all(flatness(mask) >= _FLAT and (is_named or flatness(photo) < _FLAT) for mask, photo in sample)


def _copied_folders(found: Mapping[Folder, Sequence[Path]]) -> Iterator[Folder]:
    """Those whose files all lie, alike, in the folder above, or in a sibling whose name starts theirs."""
    below: dict[Folder, list[Folder]] = defaultdict(list)
    for folder in found:
        for depth in range(1, len(folder) + 1):
            below[folder[:depth]].append(folder[depth:])
    for copy, inner in below.items():
        shorter = ((*copy[:-1], copy[-1][:end]) for end in range(1, len(copy[-1])))
        for original in [copy[:-1]] * any(inner) + [folder for folder in shorter if folder in below]:
            names = {rest: {file.name: file for file in found.get(original + rest, ())} for rest in inner}
            pairs = [(file, names[rest].get(file.name)) for rest in inner for file in found[copy + rest]]
            if len(pairs) > 1 and all(twin and _are_alike(file, twin) for file, twin in pairs):
                yield copy
                break


def _are_alike(file: Path, other: Path) -> bool:
    return file.is_file() and other.is_file() and file.stat().st_size > 0 and filecmp.cmp(file, other)
