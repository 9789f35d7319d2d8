"""The fields' photos, draws of labels from them, and the stored runs."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.main_job.photos import data_folder
from labelwarp.files import read_json, write_json
from labelwarp.project.results import FORMAT_VERSION
from labelwarp.project.tools import current_commit
from labelwarp.readers.find import find_images

SPECIALIST = ("magnetic_tile", "solar_cells", "coffee_leaves", "plankton", "blood_cells")
FIELDS = (*SPECIALIST, "aerial", "waste")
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

    @property
    def key(self) -> str:
        labels = "all" if self.shots == ALL else self.shots
        return f"{self.field} {labels} {self.seed}" + " pool" * self.pool + " held-out" * self.held_out

    def files(self) -> tuple[list[Path], list[Path], list[Path]]:
        """The labelled photos, the other training photos, and the test photos."""
        train, test = (_by_class(self.data / self.field / part) for part in ("train", "test"))
        if self.held_out:  # photos of one object have neighbouring names
            thirds = [np.array_split(np.array(files), 3) for files in train]
            test = [parts.pop(self.seed % 3).tolist() for parts in thirds]
            train = [np.concatenate(parts).tolist() for parts in thirds]
        generator = np.random.default_rng(self.seed)
        drawn = [[files[row] for row in generator.permutation(len(files))] for files in train]
        return (
            sorted(file for files in drawn for file in files[: self.shots]),
            sorted(file for files in drawn for file in files[self.shots :]),
            [file for files in test for file in files],
        )

    def table(self) -> pd.DataFrame:
        """The job as a user's label table."""
        labelled, others, test = self.files()
        rows = [(file, file.parent.name, "train") for file in labelled]
        rows += [(file, "", "train") for file in others if self.pool]
        rows += [(file, file.parent.name, "test") for file in test]
        return pd.DataFrame([(str(file), *rest) for file, *rest in rows], columns=["path", "label", "split"])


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
    return [find_images([each.resolve()]) for each in sorted(data_folder(folder).iterdir())]
