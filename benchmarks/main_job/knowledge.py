"""What knowledge changes, when it is true and when it is not."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.main_job.accuracy import SHOTS
from benchmarks.main_job.measured import DRAWS, Measured
from benchmarks.main_job.photos import Photos, cifar, grocery
from labelwarp import Taxonomy
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.dataset import embed_dataset
from labelwarp.fitting.choice import fit_head
from labelwarp.fitting.evidence import KNOWLEDGE, Evidence
from labelwarp.readers.dataset import read_dataset
from labelwarp.rows import joined, rows_by_class
from labelwarp.taxonomy.frequencies import Frequencies

Case = Callable[[Photos, np.ndarray, np.ndarray, np.random.Generator], Evidence]
_COMMONEST = 150
_COARSE_A_CLASS = 3


def _true(photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator) -> Evidence:
    return photos.evidence(labelled)


def _codes(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> Evidence:
    return replace(photos.evidence(labelled), texts=_coded_texts(photos))


def _shuffled_names(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> Evidence:
    evidence = photos.evidence(labelled)
    order = generator.permutation(len(evidence.classes))
    return replace(evidence, texts={wording: text[order] for wording, text in evidence.texts.items()})


def _shuffled_tree(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> Evidence:
    """Each class is read with the parent of another, too."""
    evidence = photos.evidence(labelled)
    classes = evidence.classes
    wrong = classes.taxonomy.shuffled(classes.nodes, seed=0)
    return replace(
        evidence, classes=replace(classes, taxonomy=wrong), texts=_texts(photos, list(classes.names), wrong)
    )


def _eight_classes(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> Evidence:
    chosen = generator.permutation(len(photos.embedded.evidence.classes))[:8]
    return photos.evidence(labelled, pool[np.isin(photos.truth[pool], chosen)])


def _coarse(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> Evidence:
    extra = joined(
        generator.permutation(rows)[:_COARSE_A_CLASS] for rows in rows_by_class(photos.truth, pool).values()
    )
    evidence = photos.evidence(labelled, extra)
    classes = evidence.classes
    wider = [
        next(above for above in classes.taxonomy.ancestors(node) if len(classes.below[above]) > 1)
        for node in classes.nodes
    ]
    labels = [
        *(classes.names[label] for label in photos.truth[labelled]),
        *(wider[label] for label in photos.truth[extra]),
    ]
    return replace(
        Evidence.of(evidence.features, labels, classes), texts=evidence.texts, groups=evidence.groups
    )


_CASES: dict[str, tuple[Case, str]] = {
    "True names": (_true, "names"),
    "Names replaced by codes": (_codes, "names"),
    "Names shuffled": (_shuffled_names, "names"),
    "The true tree": (_true, "taxonomy"),
    "A shuffled tree": (_shuffled_tree, "taxonomy"),
    "3 coarse labels a class": (_coarse, "coarse"),
    "A pool of only 8 classes": (_eight_classes, "unlabelled"),
}


def gains(data: Path) -> Measured:
    columns = [(photos, shots) for photos in (grocery(data), cifar(data)) for shots in SHOTS]
    table = Measured(
        "Points of balanced test accuracy over the same fit without that input, over 5 draws. The last "
        "row is "
        f"accuracy on traffic with the pool's shares, where the class of rank r has {_COMMONEST}/r images "
        "or all "
        "that are left.",
        ["", *(f"{photos.title}, {shots}" for photos, shots in columns)],
    )
    for title, (case, knowledge) in _CASES.items():
        cells = [
            [
                _gain(
                    photos,
                    case(photos, *photos.draw(shots, seed), np.random.default_rng([seed, 1])),
                    knowledge,
                )
                for seed in DRAWS
            ]
            for photos, shots in columns
        ]
        table.add(title, *cells)
    table.add(
        "True frequencies of a Zipf pool",
        *([_zipf_gain(photos, shots, seed) for seed in DRAWS] for photos, shots in columns),
    )
    return table


def _gain(photos: Photos, evidence: Evidence, knowledge: str, shares: np.ndarray | None = None) -> float:
    given, without = (
        photos.score(fit_head(each).head, shares)
        for each in (evidence, KNOWLEDGE[knowledge].remove(evidence))
    )
    return given - without


def _zipf_gain(photos: Photos, shots: int, seed: int) -> float:
    labelled, pool = photos.draw(shots, seed)
    generator, members = np.random.default_rng([seed, 1]), rows_by_class(photos.truth, pool).values()
    ranks = 1 + generator.permutation(len(members))
    pool = joined(
        generator.permutation(rows)[: _COMMONEST // rank] for rows, rank in zip(members, ranks, strict=True)
    )
    counts = np.bincount(photos.truth[pool], minlength=len(photos.embedded.evidence.classes))
    evidence = replace(photos.evidence(labelled, pool), frequencies=Frequencies.of_classes(counts))
    return _gain(photos, evidence, "frequencies", counts)


@cache
def _coded_texts(photos: Photos) -> dict[str, np.ndarray]:
    numbers = np.random.default_rng(0).choice(90_000, len(photos.embedded.evidence.classes), replace=False)
    return _texts(photos, [f"SKU-{10_000 + number}" for number in numbers], None)


def _texts(photos: Photos, names: list[str], taxonomy: Taxonomy | None) -> dict[str, np.ndarray]:
    dataset = read_dataset(photos.embedded.dataset.images[:2], names[:2], classes=names, taxonomy=taxonomy)
    return embed_dataset(dataset, photos.embedded.encoders, Compute()).evidence.texts
