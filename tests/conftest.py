import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets and taxonomies; tests that need it skip without it."""
    location = os.environ.get("LABELWARP_TEST_DATA")
    if not location:
        pytest.skip("LABELWARP_TEST_DATA is not set")
    return Path(location)


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def example(root):
    """The first Python block after a heading of a page."""
    return lambda page, heading: (
        (root / page)
        .read_text(encoding="utf-8")
        .split(f"{heading}\n")[1]
        .split("```python\n")[1]
        .split("```")[0]
    )


@pytest.fixture(scope="session")
def settings_with(root):
    """Settings composed as from a params.yaml that holds these dotted keys."""
    from labelwarp.project.compose import compose_settings

    return lambda params: compose_settings(params, root / "pipeline/conf")


@pytest.fixture(scope="session")
def make_images():
    """An image set in which each class is a colour pattern under noise. Pairs of classes look alike."""
    from labelwarp.research.data.image_set import ImageSet

    def make(counts, parts=None, size=16):
        rng = np.random.default_rng(0)
        labels = np.repeat(np.arange(len(counts)), counts)
        families = rng.normal(0, 30, (len(counts), 4, 4, 3))[np.arange(len(counts)) // 2]
        patterns = (families + rng.normal(0, 12, families.shape)).repeat(size // 4, 1).repeat(size // 4, 2)
        pixels = 128 + patterns[labels] + rng.normal(0, 60, (len(labels), size, size, 3))
        parts = np.zeros(len(labels)) if parts is None else np.asarray(parts)
        parts = (parts[labels] if len(parts) == len(counts) else parts).astype(np.int8)
        classes = tuple(f"class{label:02}" for label in range(len(counts)))
        return ImageSet(pixels.clip(0, 255).astype(np.uint8), labels, classes, parts, f"{counts} {size}")

    return make
