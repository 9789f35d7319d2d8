"""The VAE beside the classifier: the posterior of z, and the decoders g(y, z) of equation 18.

A decoder gives logits (n, size, size, channels), and its `target` converts images to that form.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.losses import variational
from labelwarp.research.losses.variational import Posterior
from labelwarp.research.networks.mlp import HIDDEN, perceptron

KINGMAS_WIDTH = 500
_SIZE = 32


class ConvolutionalDecoder(nn.Module):
    """The decoder of Feng et al. 2020, whose width is 64: five transposed convolutions up to 32 pixels."""

    def __init__(self, dim: int, width: int) -> None:
        super().__init__()
        self.entry = nn.Linear(dim, 16 * width, bias=False)
        layers: list[nn.Module] = []
        for before, after in pairwise([16 * width, 8 * width, 4 * width, 2 * width, width, 3]):
            doubling = nn.ConvTranspose2d(before, after, 4, stride=2, padding=1, bias=False)
            layers += [nn.BatchNorm2d(before), nn.ReLU(inplace=True), doubling]
        self.layers = nn.Sequential(*layers)
        self.layers.to(memory_format=torch.channels_last)

    def forward(self, codes: Tensor) -> Tensor:
        return self.layers(self.entry(codes)[:, :, None, None]).permute(0, 2, 3, 1).float()

    def target(self, images: Tensor) -> Tensor:
        """From 0 to 255 at any size -> from 0 to 1 at 32 pixels."""
        if images.shape[1] != _SIZE:
            planes = images.permute(0, 3, 1, 2).float()
            images = functional.interpolate(planes, _SIZE, mode="bilinear", antialias=True).permute(
                0, 2, 3, 1
            )
        return images.float().clamp(0, 255).round() / 255


class _GreyDecoder(nn.Module):
    def target(self, images: Tensor) -> Tensor:
        return images.float().mean(dim=3, keepdim=True) / 255


class PerceptronDecoder(_GreyDecoder):
    """The mirror of the `mlp` backbone, and grey like it."""

    def __init__(self, dim: int, size: int, dropout: float) -> None:
        super().__init__()
        self.size = size
        self.layers = perceptron([dim, *reversed(HIDDEN), size**2], dropout)

    def forward(self, codes: Tensor) -> Tensor:
        return self.layers(codes).unflatten(1, (self.size, self.size, 1)).float()


class BernoulliDecoder(_GreyDecoder):
    """The decoder of Kingma et al. 2014: one hidden layer, and the chance of ink at each grey pixel."""

    def __init__(self, dim: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.entry = nn.Linear(dim, KINGMAS_WIDTH)
        self.exit = nn.Linear(KINGMAS_WIDTH, size**2)

    def forward(self, codes: Tensor) -> Tensor:
        return self.exit(self.entry(codes).relu()).unflatten(1, (self.size, self.size, 1)).float()


class _ConditionalEncoder(nn.Module):
    """q(z|x, y) of Kingma et al. 2014. Told the class, it need not spend z on it."""

    def __init__(self, pixel_count: int, class_count: int, latent: int) -> None:
        super().__init__()
        self.of_pixels = nn.Linear(pixel_count, KINGMAS_WIDTH)
        self.of_classes = nn.Linear(class_count, KINGMAS_WIDTH, bias=False)
        self.moments = nn.Linear(KINGMAS_WIDTH, 2 * latent)

    def forward(self, pixels: Tensor, classes: Tensor) -> Tensor:
        return self.moments((self.of_pixels(pixels.flatten(1)) + self.of_classes(classes)).relu())


class Generator(nn.Module):
    """A VAE's posterior and decoder. As in equation 23, z comes from the unwarped features by default.

    With `perceptron` the pixels are Bernoulli, and with `conditional` z has an encoder of its own.
    """

    def __init__(
        self,
        dim: int,
        class_count: int,
        image_size: int,
        latent: int,
        width: int,
        perceptron: bool = False,
        conditional: bool = False,
    ) -> None:
        super().__init__()
        self.latent = latent
        self.moments = None if conditional else nn.Linear(dim, 2 * latent)
        self.decoder = (
            BernoulliDecoder(latent + class_count, image_size)
            if perceptron
            else ConvolutionalDecoder(latent + class_count, width)
        )
        self.pixel_count = self.decoder.target(torch.zeros(1, image_size, image_size, 3)).numel()
        self.encoder = _ConditionalEncoder(self.pixel_count, class_count, latent) if conditional else None

    def posterior(self, features: Tensor) -> Posterior:
        """q(z|x), (n, latent)."""
        assert self.moments is not None
        return Posterior(*self.moments(features).chunk(2, dim=1))

    def posterior_given(self, classes: Tensor, features: Tensor, pixels: Tensor) -> Posterior:
        """Under class weights (k, n, classes), which only a conditional encoder reads. (k, n, latent)"""
        if self.encoder is None:
            return Posterior(*(part.expand(len(classes), -1, -1) for part in self.posterior(features)))
        return Posterior(*self.encoder(pixels, classes).chunk(2, dim=2))

    def pixel_cost(self, logits: Tensor, pixels: Tensor, deviation: float) -> Tensor:
        """−log p(x|y, z). Logits (k, n, size, size, channels) -> (k, n)"""
        if isinstance(self.decoder, ConvolutionalDecoder):
            return variational.pixel_cost(logits.sigmoid(), pixels, deviation)
        return (functional.softplus(logits) - logits * pixels).sum(dim=(-3, -2, -1))

    @torch.no_grad()
    def take_class_vectors(self, columns: list[int], node_count: int) -> None:
        """Read S_y in place of the one-hot label. Other nodes get zero weights, so no output changes yet."""
        entry = self.decoder.entry
        weight = entry.weight.new_zeros(entry.out_features, self.latent + node_count)
        weight[:, [*range(self.latent), *(self.latent + column for column in columns)]] = entry.weight
        entry.weight, entry.in_features = nn.Parameter(weight), weight.shape[1]
