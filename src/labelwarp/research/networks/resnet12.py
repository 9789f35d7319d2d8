"""The ResNet-12 of Lee et al. 2019, without global pooling."""

from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.settings import BackboneSettings

_SLOPE = 0.1
_DROP_RATE = 0.1


class _Block(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            _normalised_convolution(inputs, width, 3),
            nn.LeakyReLU(_SLOPE, inplace=True),
            _normalised_convolution(width, width, 3),
            nn.LeakyReLU(_SLOPE, inplace=True),
            _normalised_convolution(width, width, 3),
        )
        self.shortcut = _normalised_convolution(inputs, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return functional.leaky_relu(
            functional.max_pool2d(self.residual(maps) + self.shortcut(maps), 2), _SLOPE
        )


def _normalised_convolution(inputs: int, width: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, width, kernel, padding=kernel // 2, bias=False)
    nn.init.kaiming_normal_(convolution.weight, mode="fan_out")
    return nn.Sequential(convolution, nn.BatchNorm2d(width))


def resnet12(settings: BackboneSettings) -> nn.Module:
    """(n, 3, 32, 32) -> (n, 2560); (n, 3, 84, 84) -> (n, 16000)."""
    from timm.layers import DropBlock2d  # which takes seconds to import

    block_size = max(1, (settings.input_size or 32) // 16)  # the side of the last feature map
    return nn.Sequential(
        _Block(3, 64),
        nn.Dropout(_DROP_RATE),
        _Block(64, 160),
        nn.Dropout(_DROP_RATE),
        _Block(160, 320),
        DropBlock2d(_DROP_RATE, block_size),
        _Block(320, 640),
        DropBlock2d(_DROP_RATE, block_size),
        nn.Flatten(),
    )
