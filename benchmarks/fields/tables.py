"""The fields' tables. `python -m benchmarks.fields.tables DATA` prints ours for thirds of `train` instead."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.fields import arms
from benchmarks.fields.jobs import ALL, FIELDS, SPECIALIST, WITH_GROCERY, Figures, Job, stored
from benchmarks.main_job.measured import DRAWS, Measured
from labelwarp.encoders.catalogue import DEFAULT_ENCODERS, DINOV2, SIGLIP

_SHOTS, _MANY_DRAWS, _WIDEST = (1, 4, 16), range(20), 30
RELEASE, _REGRESSION = "Release 0.2.0", "Logistic regression"
_ENCODERS = {
    "SigLIP and DINOv2-small": DEFAULT_ENCODERS,
    "DINOv2-small alone": (DINOV2,),
    "SigLIP 2 and DINOv2-small": ("google/siglip2-base-patch16-224", DINOV2),
    "SigLIP and DINOv2-base": (SIGLIP, "facebook/dinov2-base"),
}


def accuracy(data: Path) -> Measured:
    table = _table(
        "Balanced test accuracy, by labels a class: the mean over 5 draws of labels. The last rows are per "
        "cent of all test photos.",
        WITH_GROCERY,
    )
    add, ours = partial(_add, table, fields=WITH_GROCERY), ((RELEASE, arms.release), ("fit", arms.fit))
    for shots in (*_SHOTS, ALL):
        draws, title = ([0], "All") if shots == ALL else (DRAWS, str(shots))
        job = Job(data, "", shots, pool=False)
        add(f"{title}: logistic regression", _REGRESSION, arms.logistic_regression, job, draws)
        for pool in (False, True)[: 1 + (shots != ALL)]:
            for name, run in ours:
                add(f"{title}: {name}" + ", pool" * pool, name, run, job._replace(pool=pool), draws)
    for key, title in (("answered", "given a class"), ("wrong", "given a false class")):
        for name, run in ours:
            add(f"1: {name}, pool, {title}", name, run, Job(data, "", 1), DRAWS, key=key)
    return table


def headline(data: Path) -> Measured:
    """The rows of `accuracy` that the README shows."""
    table = _table(
        "Balanced test accuracy, by labels a class: the mean over 5 draws of labels.", WITH_GROCERY
    )
    add = partial(_add, table, seeds=DRAWS, fields=WITH_GROCERY)
    for job in (Job(data, "", shots, pool=False) for shots in _SHOTS[1:]):
        add(f"{job.shots}: logistic regression", _REGRESSION, arms.logistic_regression, job)
        add(f"{job.shots}: fit, with the pool", "fit", arms.fit, job._replace(pool=True))
    return table


def tuning(data: Path) -> Measured:
    from benchmarks.fields.resnet import TITLE, resnet

    table = _table(
        "Balanced test accuracy, by labels a class. The rows with a pool are means over 2 draws of labels, "
        "and ResNet-18 has the first of them."
    )
    job = Job(data, "", _SHOTS[-1])
    for name, run in ((RELEASE, arms.release), ("fit", arms.fit), ("fit --tune", arms.tuned)):
        _add(table, f"16: {name}, pool", name, run, job, range(2))
    _add(table, f"16: {TITLE}", TITLE, resnet, job._replace(pool=False), [0])
    _add(table, f"All: {TITLE}", TITLE, resnet, job._replace(shots=ALL, pool=False), [0])
    return table


def encoders(data: Path) -> Measured:
    table = _table("Balanced accuracy with the pool on each third of `train`, by labels a class.", SPECIALIST)
    for shots in _SHOTS[1:]:
        for title, names in _ENCODERS.items():
            job, run = Job(data, "", shots, held_out=True), partial(arms.fit, encoders=names)
            _add(table, f"{shots}: {title}", title, run, job, range(3), SPECIALIST)
    return table


def truth(data: Path, held_out: bool = False) -> Measured:
    table = Measured(
        "Over 20 draws of labels. The pool's gain is in points, with its standard error. The other rows "
        f"are with the pool. A range counts if it is stated, at most {_WIDEST} points wide, and not too "
        "high.",
        ["", *titles_of(FIELDS)],
    )

    def runs(shots: int, pool: bool = True) -> list[list[Figures]]:
        jobs = ([Job(data, field, shots, seed, pool, held_out) for seed in _MANY_DRAWS] for field in FIELDS)
        return [
            [arms.fit(job) if held_out else stored("fit", arms.fit, job) for job in each] for each in jobs
        ]

    pooled = {shots: runs(shots) for shots in _SHOTS}
    for shots in _SHOTS:
        gains = column_of(pooled[shots], "accuracy") - column_of(runs(shots, pool=False), "accuracy")
        errors = gains.std(axis=1, ddof=1) / np.sqrt(gains.shape[1])
        table.add(f"The pool's gain at {shots}", *map("{:+z.1f} ± {:.1f}".format, gains.mean(axis=1), errors))
    low, high, found = (column_of(pooled[_SHOTS[-1]], key) for key in ("low", "high", "accuracy"))
    table.add("Ranges that count, at 16", *map(str, np.sum((high - low <= _WIDEST) & (low <= found), axis=1)))
    table.add("Ranges that were too high", *map(str, np.sum(low > found, axis=1)))
    wrong, answered = (column_of(pooled[1], key).mean(axis=1) for key in ("wrong", "answered"))
    table.add("At 1: false of all photos, and answered", *map("{:.0f}%, {:.0f}%".format, wrong, answered))
    wrong, answered = (
        column_of(pooled[_SHOTS[-1]], f"bounded_{key}").mean(axis=1) for key in ("wrong", "answered")
    )
    shown = (
        f"{100 * a / b:.0f}%, {b:.0f}%" if b >= 0.5 else "none answered"
        for a, b in zip(wrong, answered, strict=True)
    )
    table.add(f"--max-error {arms.MAX_ERROR} at 16: false of the answered, and answered", *shown)
    return table


def _table(method: str, fields: Sequence[str] = FIELDS) -> Measured:
    return Measured(
        f"{method} The last column is the mean of the first five fields.",
        ["", *titles_of(fields), "Specialist"],
    )


def _add(
    table: Measured,
    title: str,
    arm: str,
    run: Callable[[Job], Figures],
    job: Job,
    seeds: Sequence[int],
    fields: Sequence[str] = FIELDS,
    key: str = "accuracy",
) -> None:
    runs = [[stored(arm, run, job._replace(field=field, seed=seed)) for seed in seeds] for field in fields]
    means = column_of(runs, key).mean(axis=1)
    table.add(title, *([mean] for mean in means), [means[: len(SPECIALIST)].mean()])


def titles_of(fields: Sequence[str]) -> list[str]:
    return [field.replace("_", " ").capitalize() for field in fields]


def column_of(runs: list[list[Figures]], key: str) -> np.ndarray:
    """(fields, draws), with NaN where a run has no such figure."""
    return np.array([[run.get(key) for run in each] for each in runs], float)


if __name__ == "__main__":
    truth(Path(sys.argv[1]), held_out=True)
