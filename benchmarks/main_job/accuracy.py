"""Accuracy beside the peers, and what each part of the model adds."""

from pathlib import Path

import numpy as np

from benchmarks.main_job import peers
from benchmarks.main_job.measured import DRAWS, Measured
from benchmarks.main_job.photos import Photos, cifar, grocery, mnist
from labelwarp.heads.base import Warp
from labelwarp.validation.selection import fit_head

SHOTS = (1, 4)
_WARP_ROWS: dict[str, Warp] = {"no warp": "none", "symmetric warp": "symmetric", "hinged warp": "hinged"}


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
        *(
            [photos.score(fit_head(photos.training_data(labelled)).head) for labelled, _ in drawn]
            for photos, drawn in draws
        ),
    )
    pooled = np.array([[_with_each_warp(photos, *draw) for draw in drawn] for photos, drawn in draws])
    for number, title in enumerate(
        ["fit, with the pool too", *(f"… forced to {title}" for title in _WARP_ROWS)]
    ):
        table.add(title, *pooled[:, :, number].tolist())
    return table


def many_labels(data: Path) -> Measured:
    table = Measured(
        "Balanced test accuracy with every training image labelled.", ["", "fit", "Logistic regression"]
    )
    digits, products = mnist(data), grocery(data)
    for photos, labelled in ((digits, np.r_[digits.train, digits.validation]), (products, products.train)):
        ours = photos.score(fit_head(photos.training_data(labelled)).head)
        table.add(
            f"{photos.title}, {len(labelled):,} labels",
            [ours],
            [peers.logistic_regression(photos, labelled, photos.train)],
        )
    return table


def _with_each_warp(photos: Photos, labelled: np.ndarray, pool: np.ndarray) -> list[float]:
    given = photos.training_data(labelled, pool)
    forced = map(fit_head(given, "compare").with_warp, _WARP_ROWS.values())
    return [photos.score(head) for head in (fit_head(given).head, *forced)]
