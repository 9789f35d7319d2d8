"""The fields' photos, draws of labels from them, and the stored runs."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.main_job.photos import data_folder, label_table
from labelwarp.files import read_json, write_json
from labelwarp.project.results import FORMAT_VERSION
from labelwarp.project.tools import current_commit
from labelwarp.readers.find import find_images
from labelwarp.readers.marks import NONE_OF_THESE

SPECIALIST = ("magnetic_tile", "solar_cells", "coffee_leaves", "plankton", "blood_cells")
FIELDS = (*SPECIALIST, "aerial", "waste")
WITH_GROCERY = (*FIELDS, "grocery")
ALL = 10**6  # as a number of labels a class
_RUNS = Path("reports/fields")

Figures = dict[str, float | None]


class Job(NamedTuple):
    data: Path
    field: str
    shots: int
    seed: int = 0
    pool: bool = True
    held_out: bool = False
    """Test on a third of `train`, which is how constants are chosen."""
    hidden: str = ""
    """A third of the classes have no label, and are "some" of the pool or "all" of it."""

    @property
    def key(self) -> str:
        labels = "all" if self.shots == ALL else self.shots
        marks = (
            " pool" * self.pool + " held-out" * self.held_out + f" {self.hidden} hidden" * bool(self.hidden)
        )
        return f"{self.field} {labels} {self.seed}{marks}"

    @property
    def hidden_classes(self) -> list[str]:
        names = [files[0].parent.name for files in _by_class(self.data / self.field / "train")]
        drawn = np.random.default_rng(self.seed).permutation(names)
        return drawn[: round(len(names) / 3)].tolist() if self.hidden else []

    def files(self) -> tuple[list[Path], list[Path], list[Path]]:
        """The labelled photos, the other training photos, and the test photos."""
        train, test = (_by_class(self.data / self.field / part) for part in ("train", "test"))
        if self.held_out:  # photos of one object have neighbouring names
            thirds = [np.array_split(np.array(files), 3) for files in train]
            test = [parts.pop(self.seed % 3).tolist() for parts in thirds]
            train = [np.concatenate(parts).tolist() for parts in thirds]
        generator = np.random.default_rng(self.seed)
        drawn = [[files[row] for row in generator.permutation(len(files))] for files in train]
        hidden = self.hidden_classes
        known, strange = (
            [each for each in drawn if (each[0].parent.name in hidden) == flag] for flag in (False, True)
        )
        others = [] if self.hidden == "all" else [files[self.shots :] for files in known]
        return (
            sorted(file for files in known for file in files[: self.shots]),
            sorted(file for files in (*others, *strange) for file in files),
            [file for files in test for file in files],
        )

    def table(self) -> pd.DataFrame:
        """The job as a user's label table."""
        labelled, others, test = self.files()
        table = label_table(labelled, others if self.pool else [], test)
        return table.replace({"label": dict.fromkeys(self.hidden_classes, NONE_OF_THESE)})


def classes_of(files: Sequence[Path]) -> np.ndarray:
    return np.array([file.parent.name for file in files])


def stored(arm: str, run: Callable[[Job], Figures], job: Job) -> Figures:
    """Take a run from `reports/fields`, or make and store it. To run an arm again, delete its files."""
    path = _RUNS / f"{re.sub('[^a-z0-9.]+', '-', arm.lower()).strip('-')}-{job.field}.json"
    runs = read_json(path)["runs"] if path.exists() else {}
    if job.key not in runs:
        runs[job.key] = {**run(job), "commit": current_commit()[:7]}
        write_json(path, {"format_version": FORMAT_VERSION, "runs": runs})
    return dict(runs[job.key])


@cache
def _by_class(folder: Path) -> list[list[Path]]:
    files = sorted(find_images([data_folder(folder).resolve()]), key=lambda file: file.parent)
    return [list(each) for _, each in groupby(files, lambda file: file.parent)]
