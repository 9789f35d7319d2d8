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
from labelwarp.fit_options import FitOptions
from labelwarp.heads.data import ABLATIONS, TrainingData
from labelwarp.readers.dataset import read_dataset
from labelwarp.rows import joined, rows_by_class
from labelwarp.steps.embedding import embed_dataset
from labelwarp.taxonomy.frequencies import Frequencies
from labelwarp.validation.selection import fit_head

Case = Callable[[Photos, np.ndarray, np.ndarray, np.random.Generator], TrainingData]
_COMMONEST = 150
_COARSE_A_CLASS = 3


def _true(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> TrainingData:
    return photos.training_data(labelled)


def _codes(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> TrainingData:
    return replace(photos.training_data(labelled), texts=_coded_texts(photos))


def _shuffled_names(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> TrainingData:
    drawn = photos.training_data(labelled)
    order = generator.permutation(len(drawn.classes))
    return replace(drawn, texts={wording: text[order] for wording, text in drawn.texts.items()})


def _shuffled_tree(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> TrainingData:
    """Each class is read with the parent of another, too."""
    drawn = photos.training_data(labelled)
    classes = drawn.classes
    wrong = classes.taxonomy.shuffled(classes.nodes, seed=0)
    return replace(
        drawn, classes=replace(classes, taxonomy=wrong), texts=_texts(photos, list(classes.names), wrong)
    )


def _eight_classes(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> TrainingData:
    chosen = generator.permutation(len(photos.embedded.data.classes))[:8]
    return photos.training_data(labelled, pool[np.isin(photos.truth[pool], chosen)])


def _coarse(
    photos: Photos, labelled: np.ndarray, pool: np.ndarray, generator: np.random.Generator
) -> TrainingData:
    extra = joined(
        generator.permutation(rows)[:_COARSE_A_CLASS] for rows in rows_by_class(photos.truth, pool).values()
    )
    drawn = photos.training_data(labelled, extra)
    classes = drawn.classes
    wider = [
        next(above for above in classes.taxonomy.ancestors(node) if len(classes.below[above]) > 1)
        for node in classes.nodes
    ]
    labels = [
        *(classes.names[label] for label in photos.truth[labelled]),
        *(wider[label] for label in photos.truth[extra]),
    ]
    return replace(TrainingData.of(drawn.features, labels, classes), texts=drawn.texts, groups=drawn.groups)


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


def _gain(photos: Photos, drawn: TrainingData, knowledge: str, shares: np.ndarray | None = None) -> float:
    given, without = (
        photos.score(fit_head(each).head, shares) for each in (drawn, ABLATIONS[knowledge].remove(drawn))
    )
    return given - without


def _zipf_gain(photos: Photos, shots: int, seed: int) -> float:
    labelled, pool = photos.draw(shots, seed)
    generator, members = np.random.default_rng([seed, 1]), rows_by_class(photos.truth, pool).values()
    ranks = 1 + generator.permutation(len(members))
    pool = joined(
        generator.permutation(rows)[: _COMMONEST // rank] for rows, rank in zip(members, ranks, strict=True)
    )
    counts = np.bincount(photos.truth[pool], minlength=len(photos.embedded.data.classes))
    drawn = replace(photos.training_data(labelled, pool), frequencies=Frequencies.of_classes(counts))
    return _gain(photos, drawn, "frequencies", counts)


@cache
def _coded_texts(photos: Photos) -> dict[str, np.ndarray]:
    numbers = np.random.default_rng(0).choice(90_000, len(photos.embedded.data.classes), replace=False)
    return _texts(photos, [f"SKU-{10_000 + number}" for number in numbers], None)


def _texts(photos: Photos, names: list[str], taxonomy: Taxonomy | None) -> dict[str, np.ndarray]:
    dataset = read_dataset(photos.embedded.dataset.images[:2], names[:2], classes=names, taxonomy=taxonomy)
    return embed_dataset(dataset, FitOptions()).data.texts
