"""Running the encoders on decoded images, each precision in the way that is fastest for it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from labelwarp.encoders.catalogue import Encoder, require_finite
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.graph import tower_graph
from labelwarp.encoders.patches import stored_forms
from labelwarp.model_file.runtime import open_session
from labelwarp.threads import usable_cores

Tower = Callable[[Sequence[np.ndarray]], dict[str, np.ndarray]]
"""uint8 images (side, side, 3) -> what the cache may hold of them, a row an image. `images` are features."""

_CPU_BATCH, _GPU_BATCH = 8, 128


class Pace(NamedTuple):
    batch: int
    threads: int


def pace_of(compute: Compute) -> Pace:
    """Choose the batch and the threads. In int8 each core takes one image, which fits in its cache."""
    if compute.of_images == "int8":
        return Pace(1, usable_cores())
    return Pace(torch_batch(compute), 1)


def torch_batch(compute: Compute) -> int:
    return _CPU_BATCH if compute.torch_device().type == "cpu" else _GPU_BATCH


def open_tower(encoder: Encoder, size: int, compute: Compute) -> Tower:
    if compute.of_images == "int8":
        session = open_session(tower_graph(encoder, size, "int8"), "cpu", threads=1)
        return partial(_encode, encoder, lambda images: session.run(None, {"images": images}))
    from labelwarp.encoders.towers import image_tower

    return partial(_encode, encoder, image_tower(encoder, compute.torch_device(), compute.of_images))


def _encode(
    encoder: Encoder, network: Callable[[np.ndarray], list[np.ndarray]], images: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    features, *patches = network(np.stack(images))
    return {"images": require_finite(features, encoder), **(stored_forms(*patches) if patches else {})}
