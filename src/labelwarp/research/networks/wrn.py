"""The wide residual network of Zagoruyko and Komodakis 2016, as Feng et al. 2020 use it."""

from torch import Tensor, nn

from labelwarp.research.settings import BackboneSettings

_STEM = 16


def _activation(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.LeakyReLU(inplace=True))


class _Unit(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.activation = _activation(before)
        self.residual = nn.Sequential(
            nn.Conv2d(before, after, 3, stride, padding=1, bias=False),
            _activation(after),
            nn.Conv2d(after, after, 3, padding=1, bias=False),
        )
        reshapes = before != after or stride > 1
        self.projection = nn.Conv2d(before, after, 1, stride, bias=False) if reshapes else None

    def forward(self, maps: Tensor) -> Tensor:
        activated = self.activation(maps)
        return self.residual(activated) + (maps if self.projection is None else self.projection(activated))


class _Average(nn.Module):
    """Averages each map. Adaptive pooling has no deterministic gradient on CUDA."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(dim=(2, 3))


def wrn(settings: BackboneSettings) -> nn.Module:
    """(n, 3, size, size) -> (n, 64 × width)."""
    layers: list[nn.Module] = [nn.Conv2d(3, _STEM, 3, settings.stride, padding=1, bias=False)]
    channels = _STEM
    for group in range(3):
        for unit in range((settings.depth - 4) // 6):
            wider = _STEM * settings.width * 2**group
            layers.append(_Unit(channels, wider, stride=2 if group and not unit else 1))
            channels = wider
    return nn.Sequential(*layers, _activation(channels), _Average(), nn.Dropout(settings.dropout))
