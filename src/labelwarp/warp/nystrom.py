"""Nyström features of a Gaussian kernel: the paper's route to a warp with a non-linear kernel."""

import math
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError
from labelwarp.warp.solver import without_autocast

__all__ = ["NystromMap"]


def gaussian_kernel(rows: Tensor, landmarks: Tensor, bandwidth: Tensor) -> Tensor:
    """exp(−‖x − l‖² / 2σ²): (batch, d), (n, d) -> (batch, n)."""
    # Without their common offset, the three terms of the squared distance lose little to cancellation.
    centre = landmarks.mean(dim=0)
    rows, landmarks = (rows - centre) / bandwidth, (landmarks - centre) / bandwidth
    norms = rows.square().sum(dim=1, keepdim=True) + landmarks.square().sum(dim=1)
    return torch.exp((rows @ landmarks.T - norms / 2).clamp(max=0))


def inverse_root(kernel: Tensor, precision: float) -> Tensor:
    """K^(−1/2) on the eigenvectors that stand above rounding error, and zero on the rest."""
    spectrum, basis = torch.linalg.eigh(kernel)
    scales = torch.where(spectrum > precision * spectrum[-1], spectrum.rsqrt(), 0)
    return (basis * scales) @ basis.T


class NystromMap(nn.Module):
    """Map features so that their inner products approximate a Gaussian kernel k.

    For landmarks L, φ(x) = k(x, L) k(L, L)^(−1/2).

    Args:
        landmarks: (n, d), features of training images.
        bandwidth: The kernel's σ. By default it is the median distance between distinct landmarks.

    Example:
        >>> import torch
        >>> kernel = NystromMap(torch.randn(20, 8))
        >>> kernel.set_landmarks(torch.randn(30, 8))
        >>> kernel(torch.randn(4, 8)).shape
        torch.Size([4, 30])
    """

    landmarks: Tensor
    bandwidth: Tensor
    whitening: Tensor

    def __init__(self, landmarks: Tensor, bandwidth: float | None = None) -> None:
        super().__init__()
        if bandwidth is not None and not (isinstance(bandwidth, Real) and 0 < bandwidth < math.inf):
            raise LabelwarpError(f"The bandwidth must be a positive, finite number, not {bandwidth!r}.")
        self._fixed_bandwidth = bandwidth
        dtype = torch.promote_types(landmarks.dtype, torch.float32)
        for name in ("landmarks", "bandwidth", "whitening"):
            self.register_buffer(name, landmarks.new_empty(0, dtype=dtype))
        self.set_landmarks(landmarks)

    @torch.inference_mode(False)  # Landmarks embedded under inference mode must still serve in training.
    def set_landmarks(self, features: Tensor) -> None:
        """Replace the landmarks. A default bandwidth follows them.

        Args:
            features: (n, d), which are copied.
        """
        if features.ndim != 2 or not features.numel():
            raise LabelwarpError(
                f"Landmarks must have shape (n, dim) with at least one row, not {tuple(features.shape)}."
            )
        if not features.isfinite().all():
            raise LabelwarpError("Landmarks must be finite, and these contain NaN or infinity.")
        landmarks = features.detach().to(self.landmarks).clone(memory_format=torch.contiguous_format)
        exact = landmarks.double()
        bandwidth = exact.new_tensor(self._fixed_bandwidth or _median_distance(exact))
        whitening = inverse_root(gaussian_kernel(exact, exact, bandwidth), torch.finfo(self._dtype).eps)
        self.landmarks = landmarks
        self.bandwidth, self.whitening = bandwidth.to(landmarks), whitening.to(landmarks)

    def forward(self, h: Tensor) -> Tensor:
        """Map a batch of features.

        Args:
            h: (batch, d).

        Returns:
            (batch, landmarks), in float32 or wider.
        """
        dim = self.landmarks.shape[1]
        if h.ndim != 2 or h.shape[1] != dim:
            raise LabelwarpError(f"The map takes features of shape (batch, {dim}), not {tuple(h.shape)}.")
        dtype = torch.promote_types(h.dtype, self._dtype)
        with without_autocast(h.device):
            kernel = gaussian_kernel(h.to(dtype), self.landmarks.to(dtype), self.bandwidth.to(dtype))
            return kernel @ self.whitening.to(dtype)

    @property
    def _dtype(self) -> torch.dtype:
        return torch.promote_types(self.landmarks.dtype, torch.float32)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        # The number of landmarks is whatever was stored.
        for name in ("landmarks", "whitening"):
            if prefix + name in state_dict:
                setattr(self, name, self.landmarks.new_empty(state_dict[prefix + name].shape))
        super()._load_from_state_dict(state_dict, prefix, *rest)


def _median_distance(landmarks: Tensor) -> float:
    distances = torch.pdist(landmarks)
    if not distances.any():
        raise LabelwarpError("The landmarks are all the same point, so they give no bandwidth. Set one.")
    return float(distances[distances > 0].median())
