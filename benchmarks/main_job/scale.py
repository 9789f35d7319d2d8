"""`WarpClassifier` on many rows and classes, each fit in a process of its own. Needs Linux."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.main_job.measured import Measured
from labelwarp import Taxonomy, WarpClassifier
from labelwarp.rows import chunks, unit

_SIZES = (20_000, 1000), (200_000, 1000), (200_000, 10_000)
_WIDTH, _FAMILY, _NUISANCES, _ONE_LABEL_IN, _TESTED = 1152, 10, 32, 10, 2000
_NOISE = 3.0  # leaves mistakes at two labels a class


def growth(data: Path) -> Measured:
    table = Measured(
        f"`WarpClassifier.fit` on {_WIDTH:,} synthetic features with a tree, a tenth of the rows labelled. "
        "The memory is the process's peak, with the features. Growth is over the row above.",
        ["Rows, classes", "Seconds", "GB", "Growth in time", "In memory", "Accuracy"],
    )
    before = None
    for rows, classes in _SIZES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            *costs, accuracy = pool.submit(fit_once, rows, classes).result()
        ratios = ["", ""] if before is None else [f"{ratio:.1f}×" for ratio in np.divide(costs, before)]
        table.add(f"{rows:,}, {classes:,}", *([cost] for cost in costs), *ratios, [accuracy])
        before = costs
    return table


def fit_once(rows: int, classes: int) -> tuple[float, float, float]:
    """Seconds, gigabytes, and the accuracy on new rows."""
    features, truth = _synthetic(rows + _TESTED, classes)
    names = np.array([f"class {number}" for number in range(classes)], object)
    tree = Taxonomy.from_paths(
        (f"order {number // _FAMILY**2}", f"family {number // _FAMILY}", name)
        for number, name in enumerate(names)
    )
    labels = np.where(np.arange(rows) < rows // _ONE_LABEL_IN, names[truth[:rows]], None)
    start = time.perf_counter()
    model = WarpClassifier(tree).fit(features[:rows], labels)
    seconds = time.perf_counter() - start
    accuracy = 100 * model.score(features[rows:], names[truth[rows:]])
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, accuracy


def _synthetic(rows: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Relatives look alike, and a few strong directions vary within every class."""
    generator = np.random.default_rng(0)

    def normal(*shape: int) -> np.ndarray:
        return generator.standard_normal(shape, np.float32)

    means = normal(classes // _FAMILY, _WIDTH).repeat(_FAMILY, 0) + 0.7 * normal(classes, _WIDTH)
    nuisances, truth = 0.5 * normal(_NUISANCES, _WIDTH), np.arange(rows) % classes
    features = np.empty((rows, _WIDTH), np.float32)
    for part in chunks(rows, _WIDTH):
        count = len(truth[part])
        features[part] = unit(
            means[truth[part]] + normal(count, _NUISANCES) @ nuisances + _NOISE * normal(count, _WIDTH)
        )
    return features, truth
