"""TIFFs that Pillow cannot hold: channels as pages or bands, and deep values in planes."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labelwarp.images.opening import MAX_PIXELS

_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_CHANNEL_AXES = "CIQ"  # channels, and pages of which the file says nothing


def tiff_pixels(path: Path, channels: Sequence[int] | None) -> np.ndarray | None:
    """(H, W) or (H, W, 3), with `channels`, numbered from 1, as red, green and blue. None if Pillow serves.

    Of several times or depths, this is the first.
    """
    with path.open("rb") as file:
        if file.read(4) not in _STARTS:
            return None
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = (series := tiff.series[0]).keyframe
        stack = series.shape[: series.ndim - page.ndim]
        axis = next(
            (series.axes.index(name) for name in _CHANNEL_AXES if name in series.axes[: len(stack)]), None
        )
        samples = page.samplesperpixel
        colours = samples - sum(map(bool, page.extrasamples))  # without opacity
        is_grey = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK
        has_pages = is_grey and samples == 1 and axis is not None
        has_bands = colours > (1 if is_grey else 4) or (samples > 1 and bool(channels))
        is_deep = (
            page.bitspersample > 8 and samples > 1 and (page.planarconfig != 1 or page.sampleformat != 1)
        )
        if not (has_pages or has_bands or is_deep or page.bitspersample == 64):
            return None
        count = stack[axis or 0] if has_pages else colours if is_grey or has_bands else min(colours, 3)
        chosen = _chosen(count, channels if count > 1 else None)
        if page.imagelength * page.imagewidth * max(samples, 4) > 4 * MAX_PIXELS:
            raise ValueError(f"more than the limit of {MAX_PIXELS:,} pixels")
        if has_pages:
            planes = [series.asarray(key=channel * math.prod(stack[(axis or 0) + 1 :])) for channel in chosen]
        elif samples > 1:
            planes = list(np.moveaxis(page.asarray(), page.axes.index("S"), 0)[chosen])
        else:
            planes = [page.asarray()]
    if len(planes) == 1:
        return np.asarray(planes[0])
    return np.dstack(planes + [np.zeros_like(planes[0])] * (3 - len(planes)))


def _chosen(count: int, channels: Sequence[int] | None) -> list[int]:
    if channels is None and count > 3:
        raise ValueError(
            f"it has {count} channels or pages, and a model sees three. Choose them when you fit, as in "
            "--channels 3,2,1"
        )
    if channels and max(channels) > count:
        raise ValueError(f"it has {count} channels, so there is no channel {max(channels)}")
    return [channel - 1 for channel in channels] if channels else list(range(count))
