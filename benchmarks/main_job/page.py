"""How long the labelling page takes from a key to the next photo."""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.main_job.browser import on_page
from benchmarks.main_job.measured import Measured
from benchmarks.main_job.photos import Photos, grocery

_PHOTOS, _CLASSES, _ANSWERS, _PAUSE_MS = 5000, 1000, 200, 300

# From the key until a frame has been drawn with the next photo, decoded.
_TIME_ANSWERS = """async ([answers, pause]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const onShow = () => !document.getElementById("card").hidden && document.querySelector("#photo img");
  const times = [];
  while (times.length < answers) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const [before, start] = [onShow(), performance.now()];
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
    while (!onShow() || onShow() === before) await frame();
    await onShow().decode();
    await frame();
    times.push(performance.now() - start);
  }
  return times;
}"""


def next_photo(data: Path) -> Measured:
    table = Measured(
        f"Milliseconds from a key to the next photo, over {_ANSWERS} answers {_PAUSE_MS} ms apart, with "
        f"{_PHOTOS:,} Grocery photos and its classes split into {_CLASSES:,}. Chromium, the server and the "
        "refits share the processor.",
        ["Labels at the start", "Median", "95th percentile", "Slowest"],
    )
    for labels in (0, 2000):
        with TemporaryDirectory() as folder:
            _write_table(grocery(data), labels, folder)
            label = ["labelwarp", "label", str(Path(folder, "photos.csv")), "--no-browser"]
            tree = ["--taxonomy", str(Path(folder, "tree.txt"))]
            times = on_page([*label, *tree], _TIME_ANSWERS, [_ANSWERS, _PAUSE_MS])
        table.add(f"{labels:,}", *(f"{each:.0f}" for each in np.percentile(times, [50, 95, 100])))
    return table


def _write_table(photos: Photos, labels: int, folder: str) -> None:
    names, generator = photos.embedded.data.classes.names, np.random.default_rng(0)
    classes = [(names[number % len(names)], number // len(names)) for number in range(_CLASSES)]
    rows = generator.permutation(len(photos.truth))[:_PHOTOS]
    files = (Path(str(photos.embedded.dataset.images[row])).resolve() for row in rows)
    given = [
        f"{names[photos.truth[row]]} {generator.integers(_CLASSES // len(names))}" for row in rows[:labels]
    ]
    Path(folder, "tree.txt").write_text(
        "\n".join(f"{name}/{name} {kind}" for name, kind in classes), encoding="utf-8"
    )
    with Path(folder, "photos.csv").open("w", encoding="utf-8", newline="") as file:
        cells = zip(files, given + [""] * (_PHOTOS - labels), strict=True)
        csv.writer(file).writerows([("path", "label"), *cells])
