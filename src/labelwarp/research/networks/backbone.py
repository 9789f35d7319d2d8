"""From uint8 images to layer-normalised features."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.errors import choose
from labelwarp.research.networks.cnn import cnn, small_cnn
from labelwarp.research.networks.conv4 import conv4
from labelwarp.research.networks.mlp import mlp
from labelwarp.research.networks.pretrained import load_pretrained
from labelwarp.research.networks.resnet12 import resnet12
from labelwarp.research.networks.wrn import wrn
from labelwarp.research.settings import BackboneSettings

NETWORKS = {"conv4": conv4, "resnet12": resnet12, "wrn": wrn, "mlp": mlp, "cnn": cnn, "small_cnn": small_cnn}


class Backbone(nn.Module):
    """Embeds images (n, size, size, 3), from 0 to 255, as float32 rows (n, dim) of mean 0 and variance 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: BackboneSettings, image_size: int) -> None:
        super().__init__()
        self.image_size, self.frozen, self.mirror = image_size, settings.frozen, settings.mirror
        self.input_size = settings.input_size or image_size
        if settings.pretrained:
            self.network, statistics = load_pretrained(settings.name, self.input_size)
        else:
            build = choose(NETWORKS, settings.name, "backbone")
            self.network = build(replace(settings, input_size=self.input_size))
            statistics = torch.tensor([settings.mean, settings.std])
        self.register_buffer("mean", statistics[0].clone())
        self.register_buffer("std", statistics[1].clone())
        self.network.to(memory_format=torch.channels_last)
        self.requires_grad_(not settings.frozen)
        with torch.no_grad():
            self.dim: int = self.eval()(torch.zeros(1, image_size, image_size, 3)).shape[1]

    def forward(self, images: Tensor) -> Tensor:
        pixels = ((images.float() - self.mean) / self.std).permute(0, 3, 1, 2)  # already channels-last
        if self.input_size != self.image_size:
            pixels = functional.interpolate(pixels, (self.input_size, self.input_size), mode="bicubic")
        features = self.network(pixels).float()
        if self.mirror and not self.training:
            features = features + self.network(pixels.flip(3)).float()
        return functional.layer_norm(features, features.shape[1:])
