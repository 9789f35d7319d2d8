"""Time and peak memory of preparing a large folder of small images. Needs Linux or macOS."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from labelwarp.research.data.sources import load_image_set

SIZE = 32
IMAGES_PER_CLASS = 500


def write_folder(root: Path, count: int) -> None:
    generator = np.random.default_rng(0)
    for number in range(count):
        folder = root / f"class_{number // IMAGES_PER_CLASS:04}"
        if number % IMAGES_PER_CLASS == 0:
            folder.mkdir(parents=True)
        pixels = generator.integers(0, 256, (SIZE, SIZE, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{number:07}.jpg")


def measure(name: str, images: Path, cache: Path) -> None:
    start = time.perf_counter()
    image_set = load_image_set("folder", cache=cache, local=images, size=SIZE)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"{name}: {len(image_set.labels):,} images of {SIZE} px in {seconds:.1f} s "
        f"({time.process_time():.1f} s of CPU), peak RSS {peak / 1e6:,.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=500_000, help="how many JPEG files to generate")
    count = parser.parse_args().images
    with tempfile.TemporaryDirectory() as scratch:
        images, cache = Path(scratch, "images"), Path(scratch, "cache")
        write_folder(images, count)
        for name in ("first load", "from the cache"):
            # A fresh process each, because a peak cannot be reset.
            process = multiprocessing.get_context("spawn").Process(target=measure, args=(name, images, cache))
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(f"{name} failed")


if __name__ == "__main__":
    main()
