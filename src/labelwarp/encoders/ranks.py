"""Dividing images among the processes that torchrun starts. They share nothing but the cache."""

import os
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from labelwarp.encoders.catalogue import Encoder
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.features import embed_images
from labelwarp.images.decode import Source

_LONGEST_WAIT = timedelta(days=7)


class Share(NamedTuple):
    images: int
    new: int
    leads: bool


def embed_share(
    images: Sequence[Source], encoders: Sequence[Encoder], compute: Compute, *, wait: bool
) -> Share:
    """Embed this process's share of the images. With `wait`, none returns before all have finished."""
    rank, processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    share = slice(rank, None, processes)
    new = embed_images(images, encoders, compute, share).new if images[share] else 0
    if wait and processes > 1:
        from torch import distributed

        distributed.init_process_group("gloo", timeout=_LONGEST_WAIT)
        distributed.barrier()
        distributed.destroy_process_group()
    return Share(len(images[share]), new, rank == 0)
