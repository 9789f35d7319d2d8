"""A small offline data set: accented Latin letters, drawn in the fonts that matplotlib ships.

One class is one character, and Unicode gives the taxonomy. It shows the pipeline at work, and is no
evidence for a method.
"""

import unicodedata
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from labelwarp.errors import LabelwarpError
from labelwarp.research.data.cache import Example, Recipe, Request, cached
from labelwarp.research.data.image_set import TEST, TRAIN, VALIDATION, ImageSet

SIZE = 32
# Each in both cases. Held-out letters share their base letter with a training one, so the taxonomy helps,
# and with three other held-out ones, so it cannot tell them apart.
_LETTERS = {TRAIN: "acçčegĝğiíîïkķnñńorŕřsśšuwẅŵyÿýzźž", VALIDATION: "éêëęùûüů", TEST: "àâäåóôöõ"}
_PARTS = {letter: part for part, small in _LETTERS.items() for letter in small + small.upper()}
_FONTS = [
    *(f"DejaVuSans{style}" for style in ("", "-Bold", "-Oblique", "-BoldOblique")),
    *(f"DejaVuSansMono{style}" for style in ("", "-Bold", "-Oblique", "-BoldOblique")),
    *(f"DejaVuSerif{style}" for style in ("", "-Bold", "-Italic", "-BoldItalic")),
    *(f"STIXGeneral{style}" for style in ("", "Bol", "Italic", "BolIta")),
]
_DRAWINGS_PER_FONT = 4
_CANVAS = 2 * SIZE


def load(request: Request) -> ImageSet:
    if request.local is not None:
        raise LabelwarpError(
            f"The data set 'glyphs' is generated, so it cannot be read from {request.local}. "
            "Unset that path, or choose the data set 'folder' for your own images."
        )
    stamp = " ".join([*map(version, ("matplotlib", "numpy", "pillow")), *_LETTERS.values()])
    return cached(Recipe("glyphs", None, SIZE, stamp, _examples), request)


def class_name(letter: str) -> str:
    """Name a character's class: `small_a_with_acute` for á."""
    return unicodedata.name(letter).lower().replace("latin ", "").replace("letter ", "").replace(" ", "_")


def _examples() -> Iterator[Example]:
    import matplotlib  # Slow to import, and not needed once the set is cached.

    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    fonts = [
        ImageFont.truetype(folder / f"{name}.ttf", 42, layout_engine=ImageFont.Layout.BASIC)
        for name in _FONTS
    ]
    for letter, part in _PARTS.items():
        generator = np.random.default_rng(ord(letter))
        for font in fonts:
            ink = Image.new("L", (_CANVAS, _CANVAS))
            ImageDraw.Draw(ink).text((_CANVAS / 2, 0.75 * _CANVAS), letter, fill=255, font=font, anchor="ms")
            for _ in range(_DRAWINGS_PER_FONT):
                yield Example(_paint(_distort(ink, generator), generator), class_name(letter), part)


def _distort(ink: Image.Image, generator: np.random.Generator) -> NDArray[np.float64]:
    """Ink coverage from 0 to 1, (SIZE, SIZE), after a random affine map about the centre."""
    linear = np.eye(2) + generator.uniform(-1, 1, (2, 2)) * [[0.15, 0.2], [0.2, 0.1]]
    centre = np.full(2, _CANVAS / 2)
    offset = centre - linear @ centre + generator.uniform(-5, 5, 2)
    coefficients = np.column_stack([linear, offset]).ravel().tolist()
    moved = ink.transform(ink.size, Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR)
    return np.asarray(moved.reduce(_CANVAS // SIZE)) / 255


def _paint(coverage: NDArray[np.float64], generator: np.random.Generator) -> NDArray[np.uint8]:
    """Dark ink on light, noisy paper, (SIZE, SIZE, 3)."""
    ink, paper = generator.uniform(0, 100, 3), generator.uniform(155, 255, 3)
    picture = paper + coverage[..., None] * (ink - paper) + generator.normal(0, 20, (SIZE, SIZE, 3))
    return picture.clip(0, 255).round().astype(np.uint8)
