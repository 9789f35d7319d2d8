"""The first fit beside release 0.2.0, what int8 costs, and how long `--tune` takes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import labelwarp
from benchmarks.fields.arms import release_source
from benchmarks.fields.jobs import WITH_GROCERY, Job
from benchmarks.main_job.measured import Measured
from labelwarp.readers.find import find_images
from labelwarp.rows import spread

_TIMED, _COMPARED = 160, 32


def against_release(data: Path) -> Measured:
    table = Measured(
        "Whole commands, with the encoders downloaded. The example starts with an empty cache. Embedding "
        f"is the time for {_TIMED + 1} new Grocery photos less that for one, over {_TIMED}.",
        ["", "Release 0.2.0", "This one", "Share"],
    )
    photos, found = find_images([data.resolve() / "grocery/test"])[: _TIMED + 2], []
    for source in (release_source(), Path(labelwarp.__file__).parents[1]):
        with TemporaryDirectory() as name:
            _seconds(name, source, "example", "photos")
            first = _seconds(name, source, "fit", "photos", "-o", "model.onnx")
            one, many = (_seconds(name, source, "embed", *some) for some in (photos[:1], photos[1:]))
            found.append([first, Path(name, "model.onnx").stat().st_size / 1e6, 1000 * (many - one) / _TIMED])
    titles = "The README's example, seconds", "Its file, MB", "Embedding a photo, ms"
    for title, before, now in zip(titles, *found, strict=True):
        table.add(title, [before], [now], f"{now / before:.0%}")
    return table


def tuning_time(data: Path) -> Measured:
    table = Measured(
        "The whole command on 100 labelled coffee leaves without a pool, once they are embedded.",
        ["", "Seconds"],
    )
    with TemporaryDirectory() as name:
        labels = Job(data, "coffee_leaves", 20, pool=False).table().query("split == 'train'")
        labels.to_csv(Path(name, "labels.csv"), index=False)
        fit = name, Path(labelwarp.__file__).parents[1], "fit", "labels.csv", "-o", "model.onnx"
        _seconds(*fit)
        table.add("fit", [_seconds(*fit)])
        table.add("fit --tune", [_seconds(*fit, "--tune")])
    return table


def int8_noise(data: Path) -> Measured:
    table = Measured(
        "The squared error of int8's features against float32's, in per cent of their variance, on "
        f"{_COMPARED} training photos.",
        ["", "SigLIP", "DINOv2"],
    )
    with TemporaryDirectory() as name:
        _seconds(name, Path(labelwarp.__file__).parents[1], "example", "photos")
        folders = {
            "The README's example": Path(name, "photos"),
            **{each: data / each for each in WITH_GROCERY},
        }
        for title, folder in folders.items():
            files = find_images([folder / "train"])
            files = [files[row] for row in spread(np.arange(len(files)), _COMPARED)]
            fast, exact = (
                np.hsplit(labelwarp.embed(files, precision=each), [768]) for each in ("int8", "float32")
            )
            table.add(
                title,
                *(
                    [100 * np.square(a - b).mean() / b.var(axis=0).mean()]
                    for a, b in zip(fast, exact, strict=True)
                ),
            )
    return table


def _seconds(folder: str, source: Path, *arguments: object) -> float:
    """Time a command of the labelwarp in `source`, with a cache in `folder`."""
    environment = os.environ | {"PYTHONPATH": str(source), "LABELWARP_CACHE": str(Path(folder, "cache"))}
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "labelwarp", *map(str, arguments)], cwd=folder, env=environment, check=True
    )
    return time.perf_counter() - start
