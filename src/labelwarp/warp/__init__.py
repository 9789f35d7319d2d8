"""The warping layer of Ma and Zhang (2022). Tensors only: no files, no settings."""

from labelwarp.warp.layer import WarpLayer

__all__ = ["WarpLayer"]
