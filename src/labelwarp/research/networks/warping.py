"""The warping layer as a network uses it: with its kernel, its kind of anchors and its output's length."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.settings import WarpSettings
from labelwarp.taxonomy import Taxonomy
from labelwarp.warp import WarpLayer

AUTHORS_DELTA = 50.0  # of their released training script


def within_class(features: Tensor, labels: Tensor) -> Tensor:
    """Features (n, d) minus the mean of their class."""
    same = (labels[:, None] == labels).to(features.dtype)
    return features - same @ features / same.sum(dim=1, keepdim=True)


class _Rescale(nn.Module):
    """Rescales each row to the length of a layer-normalised one, the square root of its width."""

    def forward(self, rows: Tensor) -> Tensor:
        return functional.normalize(rows, dim=1) * math.sqrt(rows.shape[1])


class Warping(nn.Module):
    """Warps features: (n, dim) -> (n, dim), or (n, anchors) with the Gaussian kernel."""

    def __init__(self, taxonomy: Taxonomy, dim: int, anchor_count: int, settings: WarpSettings) -> None:
        super().__init__()
        self.settings = settings
        self.kernel = nn.Sequential()
        if settings.kernel == "gaussian":
            from labelwarp.warp.nystrom import NystromMap

            self.kernel.extend([NystromMap(torch.eye(anchor_count, dim)), _Rescale()])
            dim = anchor_count
        self.layer = WarpLayer(
            taxonomy,
            dim,
            settings.delta or (AUTHORS_DELTA if settings.scaling == "released" else max(settings.delta_grid)),
            settings.steps,
            symmetric=settings.form == "symmetric",
            scaling=settings.scaling,
        )
        self.output = _Rescale() if settings.unit_length else nn.Identity()

    def set_anchors(self, features: Tensor, labels: Tensor) -> None:
        """Take the backbone's features of the anchor images, and their classes."""
        if len(self.kernel):
            self.kernel[0].set_landmarks(features)  # type: ignore[operator]
        anchors = self.kernel(features)
        if self.settings.anchors == "within_class":
            anchors = within_class(anchors, labels)
        self.layer.set_anchors(anchors)

    def fit_steps(self, features: Tensor) -> None:
        """Take more solver steps than the settings ask for, where these features need them."""
        self.layer.steps = max(self.settings.steps, self.layer.choose_steps(self.kernel(features)))

    def start_from_joint_solution(self, taxonomy: Taxonomy, features: Tensor) -> None:
        """Set S to the solution of equations 10 and 11 for these features."""
        from labelwarp.warp.joint import rank_one_warp

        solution = rank_one_warp(self.kernel(features), self.layer.anchors, taxonomy, self.layer.delta)
        self.layer.set_class_matrix(solution.class_matrix)

    def forward(self, features: Tensor) -> Tensor:
        h = self.kernel(features)
        # Outside training, one image must never change the features of another.
        from_batch = self.training and self.settings.anchors == "batch"
        return self.output(self.layer(h, anchors=h.detach()) if from_batch else self.layer(h))

    def feature_change(self, features: Tensor) -> float:
        """Measure the warp's strength: the mean of ‖r − h‖/‖h‖ over the backbone's features (n, dim)."""
        before = self.kernel(features)
        changes = (self.frozen()(features) - before).norm(dim=1) / before.norm(dim=1).clamp(min=1e-12)
        return round(float(changes.mean()), 6)

    def frozen(self, *, whitening: bool = False) -> nn.Module:
        """Fold the warp into constants, for evaluation and export. `whitening` drops its hinges."""
        layer = self.layer
        if whitening:
            layer = copy.copy(layer)
            layer.symmetric = True
        return nn.Sequential(self.kernel, layer.frozen(), self.output).eval()
