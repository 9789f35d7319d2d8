"""What is compared. Each arm takes a job and gives its figures, in per cent."""

import json
import os
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

import labelwarp
from benchmarks.fields.jobs import ALL, Figures, Job, classes_of
from benchmarks.main_job.peers import DINO_SCALES, INVERSE_PENALTIES
from labelwarp import LabelwarpError
from labelwarp.fit_options import FitOptions
from labelwarp.main_job import fit_dataset
from labelwarp.readers.dataset import read_dataset
from labelwarp.validation.assessment import assess

MAX_ERROR = 10
_SIGLIP_WIDTH = 768


def fit(job: Job, **choices: Any) -> Figures:
    """The steps of `labelwarp fit` but the export. The test photos only score."""
    embedded, fitted, usual = fit_dataset(read_dataset(job.table()), FitOptions(**choices))
    assert usual.test is not None
    low, high = usual.estimate or (None, None)
    figures: Figures = {"accuracy": usual.test.balanced_accuracy, "low": low, "high": high}
    figures |= {"wrong": usual.test.answers.wrong, "answered": usual.test.answers.answered}
    with suppress(LabelwarpError):  # too few labels for that rate
        bounded = assess(fitted, embedded.test_labels, MAX_ERROR).test
        assert bounded is not None
        figures |= {"bounded_wrong": bounded.answers.wrong, "bounded_answered": bounded.answers.answered}
    return figures


def tuned(job: Job) -> Figures:
    return fit(job, tune=True)


def release(job: Job) -> Figures:
    """The same by release 0.2.0, in a process of its own."""
    process = _release_process()
    assert process.stdin and process.stdout
    print(job.table().to_json(), file=process.stdin, flush=True)
    return dict(json.loads(process.stdout.readline()))


def release_source() -> Path:
    if not Path(source := os.environ.get("LABELWARP_RELEASE", ""), "labelwarp").is_dir():
        raise LabelwarpError("Set LABELWARP_RELEASE to the src folder of release 0.2.0, to compare with it.")
    return Path(source).resolve()


@cache
def _release_process() -> subprocess.Popen[str]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("release.py"))]
    environment = os.environ | {"PYTHONPATH": str(release_source())}
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def logistic_regression(job: Job) -> Figures:
    """On the features of `labelwarp.embed`. Its settings are chosen on thirds of `train`."""
    return {"accuracy": _regression(job, *_best_settings(job._replace(seed=0, held_out=True)))}


@cache
def _best_settings(job: Job) -> tuple[float, float]:
    grid = [(dino, penalty) for dino in DINO_SCALES for penalty in INVERSE_PENALTIES]
    draws = [job._replace(seed=seed) for seed in range(1 if job.shots == ALL else 3)]
    return max(grid, key=lambda settings: sum(_regression(draw, *settings) for draw in draws))


@cache
def _features(job: Job) -> tuple[np.ndarray, ...]:
    labelled, _, test = job.files()
    return labelwarp.embed(labelled), classes_of(labelled), labelwarp.embed(test), classes_of(test)


def _regression(job: Job, dino: float, inverse_penalty: float) -> float:
    known, labels, new, truth = _features(job)
    scales, centre = np.where(np.arange(known.shape[1]) < _SIGLIP_WIDTH, 1, dino), known.mean(axis=0)
    model = LogisticRegression(C=inverse_penalty, class_weight="balanced", max_iter=1000, tol=1e-6)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of one label a class
        model.fit((known - centre) * scales, labels)
    return round(100 * float(balanced_accuracy_score(truth, model.predict((new - centre) * scales))), 2)
