"""The four-block convolutional network of Snell et al. 2017."""

from torch import nn

from labelwarp.research.settings import BackboneSettings

_WIDTH = 64


def conv4(settings: BackboneSettings) -> nn.Module:
    """(n, 3, 32, 32) -> (n, 256); (n, 3, 84, 84) -> (n, 1600)."""
    layers: list[nn.Module] = []
    for channels in (3, _WIDTH, _WIDTH, _WIDTH):
        convolution = nn.Conv2d(channels, _WIDTH, 3, padding=1, bias=False)
        nn.init.kaiming_normal_(convolution.weight, mode="fan_out")
        # Pooling commutes with ReLU, and leaves it a quarter of the work.
        layers += [convolution, nn.BatchNorm2d(_WIDTH), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    return nn.Sequential(*(layers if settings.last_relu else layers[:-1]), nn.Flatten())
