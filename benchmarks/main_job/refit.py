"""How long the second fit takes, and whether the file answers as the fitted model does."""

import csv
import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.linear_model import LogisticRegression

import labelwarp
from benchmarks.fields.arms import release_source
from benchmarks.main_job.measured import Measured
from benchmarks.main_job.photos import Photos, grocery
from benchmarks.main_job.plain import plain_features
from labelwarp.fit_options import FitOptions
from labelwarp.main_job import run
from labelwarp.readers.options import INFERRED
from labelwarp.rows import spread
from labelwarp.validation.assessment import answer

_PHOTOS, _NEW, _RELABELLED, _REPEATS, _COMPARED = 3000, 5, 3, 3, 100


def second_fit(data: Path) -> Measured:
    photos = grocery(data)
    table = Measured(
        f"The whole command `labelwarp fit` on {_PHOTOS:,} Grocery photos, after {_RELABELLED} were "
        "relabelled and "
        f"{_NEW} added, {_REPEATS} times.",
        ["", "Embedded", "Seconds", "Share"],
    )
    start = time.perf_counter()
    features = plain_features([Path(str(image)) for image in photos.embedded.dataset.images[:_PHOTOS]])
    LogisticRegression().fit(features, photos.truth[:_PHOTOS])
    plain = time.perf_counter() - start
    table.add("The plain loop and logistic regression, once", f"{_PHOTOS:,}", [plain], "1")
    for title, labelled in _jobs(photos).items():
        with TemporaryDirectory() as folder:
            runs = [
                _timed_fit(photos, labelled, Path(folder), changed=repeat > 0)
                for repeat in range(1 + _REPEATS)
            ][1:]
        embedded, seconds = zip(*runs, strict=True)
        table.add(title, ", ".join(map(str, embedded)), seconds, f"1/{plain / np.mean(seconds):.0f}")
    return table


def against_release(data: Path) -> Measured:
    """`LABELWARP_RELEASE` names the `src` folder of an earlier release. The two take turns."""
    photos, sources = grocery(data), (release_source(), Path(labelwarp.__file__).parents[1])
    table = Measured(
        f"Seconds for the whole command `labelwarp fit` on {_PHOTOS:,} Grocery photos, after "
        f"{_RELABELLED} were relabelled and {_NEW} added, {_REPEATS} times.",
        ["", "The earlier release", "This one", "Share"],
    )
    for title, labelled in _jobs(photos).items():
        with TemporaryDirectory() as folder:
            runs = [
                [_timed_fit(photos, labelled, Path(folder), repeat > 0, source)[1] for source in sources]
                for repeat in range(1 + _REPEATS)
            ][1:]
        before, now = zip(*runs, strict=True)
        table.add(title, before, now, f"{sum(now) / sum(before):.0%}")
    return table


def agreement(data: Path) -> Measured:
    photos = grocery(data)
    labelled, rows = photos.draw(4, 0)[0], spread(photos.test, _COMPARED)
    given, names = photos.embedded.dataset.images, photos.embedded.data.classes.names
    known = {"taxonomy": photos.embedded.data.classes.taxonomy}
    classifier, (embedded, fitted, assessment) = run(
        [given[row] for row in labelled],
        [names[label] for label in photos.truth[labelled]],
        known,
        INFERRED,
        FitOptions(max_error=5),
    )
    images = [given[row] for row in rows]
    predictions = classifier.predict(images)
    table = Measured(
        f"On how many of {_COMPARED} Grocery test photos the fitted model says what ONNX Runtime says.",
        ["Given", "The likeliest class", "The answer"],
    )
    own = (classifier.features(images) * embedded.scales).astype(np.float32)
    for title, features in (
        ("The file's features", own),
        (f"The cached ones, from {embedded.passes.compute.of_images}", photos.features[rows]),
    ):
        likeliest, decisions = answer(fitted.head, assessment.rule, features)
        classes = np.array(names)[likeliest] == [found.label for found in predictions]
        answers = np.array(assessment.rule.answers)[decisions] == [
            found.answer and found.answer.label for found in predictions
        ]
        table.add(title, str(classes.sum()), str(answers.sum()))
    return table


def _jobs(photos: Photos) -> dict[str, np.ndarray]:
    return {"4 labels a class, and a pool": photos.draw(4, 0)[0], "All labelled": np.arange(_PHOTOS)}


def _timed_fit(
    photos: Photos, labelled: np.ndarray, folder: Path, changed: bool, source: Path | None = None
) -> tuple[int, float]:
    dataset = photos.embedded.dataset
    files = [Path(str(image)).resolve() for image in dataset.images[:_PHOTOS]]
    tree = dataset.classes.taxonomy
    labels = [label if row in labelled else "" for row, label in enumerate(dataset.labels[:_PHOTOS])]
    if changed:
        for row in labelled[:_RELABELLED]:
            labels[row] = dataset.classes.names[-1]
        for row in photos.test[-_NEW:]:  # bytes after a JPEG's end make it a file that no cache has
            files.append(folder / f"{row}.jpg")
            files[-1].write_bytes(Path(str(dataset.images[row])).read_bytes() + uuid.uuid4().bytes)
            labels.append(dataset.labels[row])
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *zip(files, labels, strict=True)])
    (folder / "tree.json").write_text(json.dumps(tree.to_dict()), encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "labelwarp",
        "fit",
        "labels.csv",
        "--taxonomy",
        "tree.json",
        "-o",
        "model.onnx",
        "--json",
    ]
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    start = time.perf_counter()
    output = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output)["embedded"], time.perf_counter() - start
