"""Running the encoders on decoded images, each precision in the way that is fastest for it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from labelwarp.encoders.catalogue import Encoder, require_finite
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.graph import tower_graph
from labelwarp.model_file.runtime import open_session
from labelwarp.threads import usable_cores

Tower = Callable[[Sequence[np.ndarray]], np.ndarray]
"""uint8 images (side, side, 3) -> float32 (n, d), of length one."""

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
    if compute.of_images != "int8":
        from labelwarp.encoders.towers import image_tower

        return image_tower(encoder, compute.torch_device(), compute.of_images)
    session = open_session(tower_graph(encoder, size, "int8"), "cpu", threads=1)
    return lambda images: require_finite(session.run(None, {"images": np.stack(images)})[0], encoder)
