"""The first step of the main job: everything that the user gave, read and checked against each other."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from labelwarp.errors import LabelwarpError, listed
from labelwarp.images.decode import Preprocessing, Source, find_white
from labelwarp.readers.class_choice import Known, parts_by_label, refuse_repeated_branches, with_classes
from labelwarp.readers.class_tables import read_class_names, read_descriptions
from labelwarp.readers.damaged import missing_files, sound_rows, undecodable
from labelwarp.readers.frequencies import class_frequencies
from labelwarp.readers.label_sets import find_labels, one_entry_a_label, tag_table, with_copies_merged
from labelwarp.readers.limits import require_few_images
from labelwarp.readers.listing import Images, list_images, with_pool
from labelwarp.readers.marks import OUTSIDE, with_new_classes, with_outsiders_marked
from labelwarp.readers.normal import of_normal_alone, with_folder_as_label
from labelwarp.readers.notes import Caution, NoLabelColumn, Notes, UnknownLabels
from labelwarp.readers.options import INFERRED, Location, ReadOptions
from labelwarp.readers.roles import IGNORE, UNLABELLED, Entry, Roles, part_in
from labelwarp.readers.taxonomy import read_taxonomy
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.frequencies import Frequencies
from labelwarp.taxonomy.labels import resolve_labels


@dataclass(frozen=True, eq=False)
class Dataset:
    """The first six fields have one entry an image, and are those of `Entry`."""

    images: Sequence[Source]
    labels: Sequence[str | None]
    """A class, a node above classes, or None. `classes.members` knows each one."""
    parts: Sequence[str | None]
    """"train", "val", "test", or None where the source does not say."""
    groups: Sequence[str | None]
    """Images of one group resemble each other, and are held out together."""
    picked: Sequence[str | None]
    """"model" or "random", where the labelling loop chose the image."""
    states: Sequence[str | None]
    """What else it recorded."""
    classes: Classes
    white: int | None
    """The value of white in the images that have more than eight bits."""
    channels: tuple[int, ...] | None
    """Those of a TIFF that the user chose."""
    notes: Sequence[str]
    """What was inferred, a line each."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """By the name of the class."""
    frequencies: Frequencies | None = None
    tags: np.ndarray | None = None
    """(n, classes): 1, 0 or `NOT_KNOWN`, where an image may have several labels. `labels` then lists them."""

    @property
    def outside(self) -> list[bool]:
        """Which images belong to no class."""
        return [state == OUTSIDE for state in self.states]

    def preprocessing(self, size: int) -> Preprocessing:
        return Preprocessing(size, white=self.white, channels=self.channels)


def read_dataset(
    images: Images,
    labels: Iterable[Any] | None = None,
    *,
    taxonomy: Location | Taxonomy | None = None,
    unlabelled: Images = None,
    frequencies: Location | Mapping[Any, Any] | None = None,
    descriptions: Location | Mapping[Any, Any] | None = None,
    classes: Location | Iterable[Any] | None = None,
    all_leaves: bool | None = None,
    options: ReadOptions = INFERRED,
    needs_classes: bool = True,
    normal: str | None = None,
) -> Dataset:
    """Missing files are found here, and damaged ones by `without_damaged`. `normal` is that of `--normal`."""
    notes: Notes = []
    tree = None if taxonomy is None else _consistent_taxonomy(taxonomy, options, notes)
    names = None if classes is None else read_class_names(classes, options.encoding, notes)
    apart = with_folders_apart(options, images, unlabelled, descriptions)
    entries = _existing(list_images(images, labels, apart, notes), options, notes)
    entries = entries if normal is None else with_folder_as_label(entries, images, normal, Roles(apart.treat))
    if unlabelled is not None:
        count, entries = len(entries), with_pool(entries, unlabelled, options, notes)
        require_few_images(len(entries))
        entries[count:] = _existing(entries[count:], options, notes)
    multi = options.multi_label
    if multi and normal is not None:
        raise LabelwarpError("--normal takes one label an image. Leave out --multi-label.")
    entries = with_copies_merged(entries, notes) if multi else with_outsiders_marked(entries)
    if normal is not None and (alone := of_normal_alone(entries, normal, notes)):
        entries, names = alone
        tree = descriptions = frequencies = None
    if all_leaves is None and any(entry.picked for entry in entries):  # the loop offered every leaf
        all_leaves = True
    tree, names = with_new_classes(one_entry_a_label(entries) if multi else entries, tree, names, notes)
    if not entries or (needs_classes and not (tree or names or any(entry.label for entry in entries))):
        raise LabelwarpError(
            f"No image has a label. {_how_to_label(notes)} Or name the classes with --classes or --taxonomy."
        )
    if {entry.part for entry in entries if entry.label or entry.part} in ({"train"}, {"val"}):  # no division
        entries = [entry._replace(part=None) for entry in entries]
    known = Known(tree, names, all_leaves)
    if multi:
        chosen, respelt = find_labels(entries, known, Roles(options.treat), notes)
    else:
        if tree is None and options.layout is None and _is_folder(images):
            refuse_repeated_branches(parts_by_label(entries))
        entries, chosen = with_classes(entries, known, Roles(options.treat), notes)
    if needs_classes and not chosen:
        raise LabelwarpError(f"No image has any of the labels. {_how_to_label(notes)}")
    if needs_classes and len(chosen) < 2:
        raise LabelwarpError(
            f"There is only one class, {chosen.names[0]!r}, and a classifier needs two. "
            "Put each class in a folder of its own, or name the others with --classes. "
            f"To flag whatever differs from it, give --normal {shlex.quote(chosen.names[0])}."
        )
    if not chosen:
        descriptions = frequencies = None
    _note_groups_across_parts(entries, notes)
    texts = {} if descriptions is None else read_descriptions(descriptions, chosen, options, notes)
    trained = [entry.label for entry in entries if entry.part != "test"]
    shares = None if frequencies is None else class_frequencies(frequencies, chosen, options, notes, trained)
    tags = tag_table(entries, chosen, notes, respelt) if multi and chosen else None
    return _dataset(entries, chosen, options, notes, descriptions=texts, frequencies=shares, tags=tags)


def read_labelled(
    images: Images, labels: Iterable[Any] | None = None, *, classes: Classes, options: ReadOptions = INFERRED
) -> Dataset:
    """Images for a model that exists, with each label spelt as its class or node is there.

    A label that the model does not know keeps its spelling, and has no `classes.members`.
    """
    notes: Notes = []
    entries = _existing(list_images(images, labels, options, notes), options, notes)
    if not any(entry.label for entry in entries):
        raise LabelwarpError(f"No image has a label. {_how_to_label(notes)}")
    entries = with_copies_merged(entries, notes) if options.multi_label else with_outsiders_marked(entries)
    tags = tag_table(entries, classes, notes) if options.multi_label else None
    found = resolve_labels((entry.label for entry in entries if entry.label and tags is None), classes)
    if moved := sorted(f"{label} is {name}" for label, name in found.items() if name and name != label):
        notes.append(f"Labels under the model's names: {listed(moved, 5)}.")
    if unknown := sorted(label for label, name in found.items() if name is None):
        notes.append(
            UnknownLabels(f"Labels that the model does not know ({len(unknown):,}): {listed(unknown, 5)}.")
        )
    spelt = [entry._replace(label=found.get(entry.label or "") or entry.label) for entry in entries]
    return _dataset(spelt, classes, options, notes, tags=tags)


def without_damaged(dataset: Dataset, suspects: Iterable[int] | None = None, skip: bool = False) -> Dataset:
    """Decode the rows `suspects`, or all. One error lists the damaged ones, unless `skip` leaves them out."""
    count, notes = len(dataset.images), list(dataset.notes)
    suspects = range(count) if suspects is None else suspects
    damaged = undecodable(dataset.images, suspects, dataset.preprocessing(1))
    if not damaged:
        return dataset
    rows = sound_rows(count, damaged, skip, notes)
    fields = ("images", "labels", "parts", "groups", "picked", "states")
    kept: dict[str, Any] = {name: [getattr(dataset, name)[row] for row in rows] for name in fields}
    return replace(dataset, **kept, notes=notes, tags=None if dataset.tags is None else dataset.tags[rows])


def _dataset(
    entries: Sequence[Entry[Source]], classes: Classes, options: ReadOptions, notes: Notes, **known: Any
) -> Dataset:
    images, labels, parts, groups, picked, states = map(list, zip(*entries, strict=True))
    white, channels = _white(images, options, notes), options.channel_numbers
    return Dataset(images, labels, parts, groups, picked, states, classes, white, channels, notes, **known)


def _consistent_taxonomy(given: Location | Taxonomy, options: ReadOptions, notes: Notes) -> Taxonomy:
    taxonomy = given if isinstance(given, Taxonomy) else read_taxonomy(Path(given), options, notes)
    if problems := taxonomy.problems():
        found = f"The taxonomy contradicts itself: {listed(problems, 3)}"
        if not options.allow_contradictions:
            raise LabelwarpError(f"{found}\nCorrect it, or give --allow-contradictions.")
        notes.append(Caution(found))
    return taxonomy


def _how_to_label(notes: Notes) -> str:
    usual = "File names are not read: put each class in a folder of its own, or give a table of labels."
    return next((note for note in notes if isinstance(note, NoLabelColumn)), usual)


def _is_folder(images: Images) -> bool:
    return isinstance(images, str | os.PathLike) and Path(images).is_dir()


def with_folders_apart(
    options: ReadOptions, images: Images, unlabelled: Images, descriptions: Any
) -> ReadOptions:
    """A folder of unlabelled images or of descriptions is no class, though it lies among the classes."""
    if not _is_folder(images):
        return options
    root, treat = Path(images).resolve(), {}
    pools = unlabelled[:100] if isinstance(unlabelled, list | tuple) else [unlabelled]
    for given, role in [(descriptions, IGNORE), *((pool, UNLABELLED) for pool in pools)]:
        folder = Path(given).resolve() if _is_folder(given) else None
        if folder and root in folder.parents and not part_in(folder.name)[0]:
            treat[folder.relative_to(root).as_posix()] = role
    return replace(options, treat={**treat, **(options.treat or {})})


def _existing(entries: list[Entry[Source]], options: ReadOptions, notes: Notes) -> list[Entry[Source]]:
    missing = missing_files([entry.image for entry in entries])
    return [entries[row] for row in sound_rows(len(entries), missing, options.skip_damaged, notes)]


def _note_groups_across_parts(entries: Sequence[Entry[Source]], notes: Notes) -> None:
    tested = {entry.group for entry in entries if entry.group and entry.part == "test"}
    if both := sorted(tested & {entry.group for entry in entries if entry.label and entry.part != "test"}):
        notes.append(
            Caution(f"Groups both in and outside the test split, which flatters it: {listed(both, 5)}.")
        )


def _white(images: Sequence[Source], options: ReadOptions, notes: Notes) -> int | None:
    if options.bit_depth is not None:
        if not 1 <= options.bit_depth <= 32:
            raise LabelwarpError(f"The bit depth is {options.bit_depth}; it must be from 1 to 32.")
        return 2**options.bit_depth - 1
    if (white := find_white(images, options.channel_numbers)) is not None:
        notes.append(
            f"Deep images use {white.bit_length()} bits, so {white} is white. --bit-depth overrides that."
        )
    return white
