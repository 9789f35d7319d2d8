"""The benchmark's data sets as features, and draws of labels from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelwarp import LabelwarpError, Taxonomy
from labelwarp.fit_options import FitOptions
from labelwarp.heads.base import Head
from labelwarp.heads.data import UNLABELLED, TrainingData
from labelwarp.main_job import fit_dataset
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.find import find_images
from labelwarp.report.findings import Findings
from labelwarp.rows import joined, rows_by_class
from labelwarp.steps.embedding import Embedded, embed_dataset
from labelwarp.validation.groups import with_groups

LONG_TAIL = (10, 5, 3, 2, 1, 1, 1, 1, 0, 0)
CIFAR_POOL = 5000


@dataclass(frozen=True, eq=False)
class Photos:
    """`train`, `validation` and `test` are rows of `embedded`, in which every image has its true label."""

    title: str
    embedded: Embedded
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @property
    def truth(self) -> np.ndarray:
        return self.embedded.data.labels

    @property
    def features(self) -> np.ndarray:
        return self.embedded.data.features

    def draw(self, shots: int | Sequence[int], seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The labelled rows, and a pool from the other training rows. Counts are dealt to random classes."""
        generator, members = np.random.default_rng(seed), rows_by_class(self.truth, self.train)
        counts = generator.permutation(np.resize(shots, len(members)))
        labelled = joined(
            generator.permutation(rows)[:count] for rows, count in zip(members.values(), counts, strict=True)
        )
        return labelled, np.sort(generator.permutation(np.setdiff1d(self.train, labelled))[:CIFAR_POOL])

    def fit(self, labelled: np.ndarray, pool: np.ndarray | None = None, **options: Any) -> Findings:
        """Run `fit`'s steps on these rows, with the classes' names and tree. The test rows only score."""
        given, pool = self.embedded.dataset, labelled[:0] if pool is None else pool
        parts = ([Path(str(given.images[row])) for row in rows] for rows in (labelled, pool, self.test))
        dataset = read_dataset(
            label_table(*parts), classes=given.classes.names, taxonomy=given.classes.taxonomy
        )
        return fit_dataset(dataset, FitOptions(**options))

    def training_data(self, labelled: np.ndarray, pool: np.ndarray | None = None) -> TrainingData:
        """The encoders' features of these images alone, for the head without the steps before it."""
        rows = labelled if pool is None else np.r_[labelled, pool]
        labels = np.where(np.arange(len(rows)) < len(labelled), self.truth[rows], UNLABELLED)
        return with_groups(
            replace(self.embedded.data, features=self.features[rows], labels=labels, picked=None),
            np.full(len(rows), -1),
        )

    def weights(self, rows: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
        """Under which every class has its share, by default an equal one."""
        truth = self.truth[rows]
        return (1 if shares is None else shares[truth]) / np.bincount(truth)[truth]

    def accuracy(self, predicted: np.ndarray, rows: np.ndarray, shares: np.ndarray | None = None) -> float:
        return 100 * float(np.average(predicted == self.truth[rows], weights=self.weights(rows, shares)))

    def score(self, head: Head, shares: np.ndarray | None = None) -> float:
        return self.accuracy(head.logits(self.features[self.test]).argmax(axis=1), self.test, shares)


def label_table(labelled: Sequence[Path], pool: Sequence[Path], test: Sequence[Path]) -> pd.DataFrame:
    """The table that a user would write for these photos. A photo's label is its folder's name."""
    rows = [(str(file), file.parent.name, "train") for file in labelled]
    rows += [(str(file), "", "train") for file in pool]
    rows += [(str(file), file.parent.name, "test") for file in test]
    return pd.DataFrame(rows, columns=["path", "label", "split"])


def score_of(findings: Findings) -> float:
    test = findings.assessment.test
    assert test and test.score is not None
    return test.score


@cache
def grocery(data: Path) -> Photos:
    train, validation, test = (find_images([data / "grocery" / part]) for part in ("train", "val", "test"))
    tree = Taxonomy.from_paths(file.parent.relative_to(data / "grocery/train").parts for file in train)
    return _embedded("Grocery", tree, train, validation, test)


@cache
def cifar(data: Path) -> Photos:
    train, test = data / "cifar100/train", data / "cifar100/test"
    parts = _of_each_class(train, 10, 70), _of_each_class(train, 0, 10), _of_each_class(test, 0, 20)
    return _embedded("CIFAR-100", Taxonomy.load("taxonomies/cifar100.yaml"), *parts)


@cache
def mnist(data: Path) -> Photos:
    train, test = data / "mnist/train", data / "mnist/test"
    return _embedded(
        "MNIST",
        None,
        _of_each_class(train, 30, 100),
        _of_each_class(train, 0, 30),
        _of_each_class(test, 0, 50),
    )


def data_folder(folder: Path) -> Path:
    if not folder.is_dir():
        raise LabelwarpError(f"There is no folder {folder}. docs/accuracy.md says what --data must hold.")
    return folder


def _of_each_class(folder: Path, start: int, stop: int) -> list[Path]:
    classes = sorted(data_folder(folder).iterdir())
    return [file for each in classes for file in find_images([each])[start:stop]]


def _embedded(title: str, taxonomy: Taxonomy | None, *parts: list[Path]) -> Photos:
    files = [file for part in parts for file in part]
    dataset = read_dataset(files, [file.parent.name for file in files], taxonomy=taxonomy)
    rows = np.split(np.arange(len(files)), np.cumsum([len(part) for part in parts[:-1]]))
    return Photos(title, embed_dataset(dataset, FitOptions()), *rows)
