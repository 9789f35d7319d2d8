"""From JPEG files to cached features, beside the plain loop."""

import os
import uuid
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import labelwarp
from benchmarks.main_job.measured import Measured
from benchmarks.main_job.plain import plain_features
from labelwarp.readers.find import find_images
from labelwarp.rows import row_dots, spread, unit
from labelwarp.timing import alternate

_PHOTOS, _LARGE_PHOTOS, _REPEATS = 160, 64, 2
_LARGE = 4000, 3000
_GRAIN = 4  # a sensor's noise, without which an enlarged photo would be far too quick to decode


def throughput(data: Path) -> Measured:
    table = Measured(
        f"Photos a second, loading the encoders included: {_PHOTOS} Grocery photos, and {_LARGE_PHOTOS} "
        "enlarged with grain. The cosine is between the two sets of features, in the median.",
        ["", "Plain loop", "labelwarp", "Ratio", "Cosine"],
    )
    found = find_images([data / "grocery/test"])
    for title, count, write in (("224 px", _PHOTOS, _copy), ("12 megapixels", _LARGE_PHOTOS, _enlarge)):
        with TemporaryDirectory() as folder:
            files = [Path(folder, f"{number}.jpg") for number in range(count)]
            for row, file in zip(spread(np.arange(len(found)), count), files, strict=True):
                write(found[row], file)
            cosine = np.median(row_dots(unit(plain_features(files[:16])), unit(labelwarp.embed(files[:16]))))
            plain_loop, our_way = partial(plain_features, files), partial(_embed_anew, files)
            times = alternate({"plain": plain_loop, "ours": our_way}, repeats=_REPEATS, warmup=1)
        plain, ours = (1000 * count / each.median_ms for each in times.values())
        table.add(title, [plain], [ours], f"{ours / plain:.2f}×", f"{cosine:.3f}")
    return table


def _embed_anew(files: list[Path]) -> None:
    for file in files:  # bytes after a JPEG's end make it a file that no cache has
        with file.open("ab") as end:
            end.write(uuid.uuid4().bytes)
    labelwarp.embed(files)


def _copy(source: Path, target: Path) -> None:
    target.write_bytes(source.read_bytes())


def _enlarge(source: Path, target: Path) -> None:
    pixels = np.asarray(Image.open(source).convert("RGB").resize(_LARGE))
    grain = np.random.default_rng(list(os.fsencode(target.name))).normal(0, _GRAIN, (*pixels.shape[:2], 1))
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(target, quality=92)
