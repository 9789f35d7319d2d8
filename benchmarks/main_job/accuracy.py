"""Accuracy beside the peers, and what each part of the model adds."""

from pathlib import Path

import numpy as np

from benchmarks.main_job import peers
from benchmarks.main_job.measured import DRAWS, Measured
from benchmarks.main_job.photos import Photos, cifar, grocery, mnist, score_of

SHOTS = (1, 4)


def few_labels(data: Path) -> Measured:
    sets = (grocery(data), cifar(data))
    columns = [(photos, shots) for photos in sets for shots in SHOTS]
    table = Measured(
        "Balanced test accuracy, by labels a class: the mean and standard deviation over 5 draws of labels.",
        ["", *(f"{photos.title}, {shots}" for photos, shots in columns)],
    )
    table.add("Zero-shot SigLIP", *([peers.zero_shot(photos)] for photos, _ in columns))
    draws = [(photos, [photos.draw(shots, seed) for seed in DRAWS]) for photos, shots in columns]
    table.add(
        "Logistic regression",
        *(
            [peers.logistic_regression(photos, labelled, drawn[0][0]) for labelled, _ in drawn]
            for photos, drawn in draws
        ),
    )
    table.add(
        "fit, with names and tree",
        *([score_of(photos.fit(labelled)) for labelled, _ in drawn] for photos, drawn in draws),
    )
    pooled = np.array([[_with_each_warp(photos, *draw) for draw in drawn] for photos, drawn in draws])
    titles = (
        "fit, with the pool too",
        "… forced to no warp",
        "… to the symmetric warp",
        "… to the hinged warp",
    )
    for number, title in enumerate(titles):
        table.add(title, *pooled[:, :, number].tolist())
    return table


def many_labels(data: Path) -> Measured:
    table = Measured(
        "Balanced test accuracy with every training image labelled.", ["", "fit", "Logistic regression"]
    )
    digits, products = mnist(data), grocery(data)
    for photos, labelled in ((digits, np.r_[digits.train, digits.validation]), (products, products.train)):
        ours = score_of(photos.fit(labelled))
        table.add(
            f"{photos.title}, {len(labelled):,} labels",
            [ours],
            [peers.logistic_regression(photos, labelled, photos.train)],
        )
    return table


def _with_each_warp(photos: Photos, labelled: np.ndarray, pool: np.ndarray) -> list[float]:
    forced = photos.fit(labelled, pool, warp="compare").assessment.warps.values()
    scores = [each.test for each in forced if each.test is not None]
    assert len(scores) == len(forced)
    return [score_of(photos.fit(labelled, pool)), *scores]
