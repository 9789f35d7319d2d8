"""`labelwarp example`."""

from pathlib import Path
from typing import Annotated

import typer

from labelwarp.cli.reading import print_line
from labelwarp.errors import LabelwarpError

_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# How many images of each digit go where.
_PLACES = 4 * ["train/{}"] + 10 * ["unlabelled"] + 5 * ["test/{}"]


def example(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")]) -> None:
    """Write 190 small images to try `fit` on: the handwritten digits that scikit-learn ships."""
    import numpy as np
    from PIL import Image
    from sklearn.datasets import load_digits

    from labelwarp.files import atomic_path

    if folder.exists():
        raise LabelwarpError(f"{folder} exists already. Name a new folder.")
    digits, generator = load_digits(), np.random.default_rng(0)
    for digit, name in enumerate(_NAMES):
        for row, place in zip(
            generator.permutation(np.flatnonzero(digits.target == digit)), _PLACES, strict=False
        ):
            pixels = np.pad(255 - digits.images[row] * 255 / 16, 3, constant_values=255).astype(np.uint8)
            with atomic_path(folder / place.format(name) / f"{row:04}.png") as partial:
                Image.fromarray(pixels).resize((56, 56), Image.Resampling.BICUBIC).save(partial)
    print_line(f"Wrote {folder}, from the digits of Alpaydin and Kaynak (1998, CC BY 4.0).")
    print_line(f"Next: labelwarp fit {folder} -o model.onnx")
