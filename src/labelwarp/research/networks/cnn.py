"""The convolutional network of Chen and Yin 2019, appendix C.3, which gives no widths, and a smaller one."""

from itertools import pairwise

from torch import nn

from labelwarp.research.settings import BackboneSettings

_EMBEDDING, _HIDDEN = 50, 128


def cnn(settings: BackboneSettings) -> nn.Module:
    """(n, 3, size, size) -> (n, 50). The default width gives 64, 128 and 256 channels."""
    assert settings.input_size is not None
    widths = [3, *(32 * settings.width * 2**block for block in range(3))]
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    embedding = nn.Linear(widths[-1] * (settings.input_size // 8) ** 2, _EMBEDDING)
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(settings.dropout), embedding)


def small_cnn(settings: BackboneSettings) -> nn.Module:
    """Ours. (n, 3, size, size) -> (n, 128). The default width gives 16, 32 and 64 channels."""
    assert settings.input_size is not None
    widths = [3, *(8 * settings.width * 2**block for block in range(3))]
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
    hidden = nn.Linear(widths[-1] * (settings.input_size // 8) ** 2, _HIDDEN)
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(settings.dropout), hidden, nn.ReLU(inplace=True))
