"""The perceptron of Chen and Yin 2019, appendix C.3."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from labelwarp.research.settings import BackboneSettings

HIDDEN = (1000, 500, 250, 250)
_EMBEDDING = 40


class _GreyPixels(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.mean(dim=1).flatten(1)


def perceptron(widths: Sequence[int], dropout: float) -> nn.Sequential:
    """Build a perceptron of these widths. Its last layer is linear, and dropout comes just before that."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths[:-1]):
        layers += [nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Dropout(dropout), nn.Linear(widths[-2], widths[-1]))


def mlp(settings: BackboneSettings) -> nn.Module:
    """(n, 3, size, size) -> (n, 40). It sees images in grey."""
    assert settings.input_size is not None
    return nn.Sequential(
        _GreyPixels(), perceptron([settings.input_size**2, *HIDDEN, _EMBEDDING], settings.dropout)
    )
