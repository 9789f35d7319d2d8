"""A linear classifier on the (warped) features, with the decoders that its losses need."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.research.losses.variational import gaussian_kl
from labelwarp.research.networks.generator import ConvolutionalDecoder, Generator, PerceptronDecoder
from labelwarp.research.networks.warping import Warping
from labelwarp.research.settings import BackboneSettings, WarpSettings
from labelwarp.research.training.model import WarpableModel
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy


class _Classifier(nn.Linear):
    """A linear layer that scales features to the length √classes, so one learning rate suits any sizes."""

    def scaled_weight(self) -> Tensor:
        return self.weight * math.sqrt(self.out_features / self.in_features)

    def forward(self, features: Tensor) -> Tensor:
        return functional.linear(features, self.scaled_weight(), self.bias)


class PartlyLabelledModel(WarpableModel):
    """A backbone and a linear classifier, with a VAE if `generator` holds the options of one."""

    def __init__(
        self,
        backbone: BackboneSettings,
        image_size: int,
        classes: list[str],
        generator: dict[str, Any] | None,
    ) -> None:
        super().__init__(backbone, image_size, classes=classes, generator=generator)
        self.classes = classes
        self.classifier = _Classifier(self.backbone.dim, len(classes))
        self.generator = (
            None if generator is None else Generator(self.backbone.dim, len(classes), image_size, **generator)
        )
        self.autoencoder: ConvolutionalDecoder | PerceptronDecoder | None = None
        self.trusts_itself = False  # whether the constraint has left its bootstrap phase
        self._backbone_settings = backbone
        self._columns: list[int] | None = None  # of S, one a class, while the decoder shares it

    def insert_warp(self, taxonomy: Taxonomy, anchor_count: int, settings: WarpSettings) -> Warping:
        """Put the warp before the classifier (equation 25) and, unless told otherwise, S_y in the decoder."""
        warping = super().insert_warp(taxonomy, anchor_count, settings)
        if warping.layer.dim != self.classifier.in_features:  # a kernel's features are new to it
            self.classifier = _Classifier(warping.layer.dim, len(self.classes)).to(
                self.classifier.weight.device
            )
        if self.generator is not None and settings.share_with_decoder:
            self._columns = [taxonomy.index(node) for node in taxonomy.match(self.classes)]
            self.generator.take_class_vectors(self._columns, len(taxonomy.nodes))
        return warping

    def add_autoencoder(self, width: int) -> None:
        backbone, settings = self.backbone, self._backbone_settings
        self.autoencoder = (
            PerceptronDecoder(backbone.dim, backbone.image_size, settings.dropout)
            if settings.name == "mlp"
            else ConvolutionalDecoder(backbone.dim, width)
        ).to(backbone.mean.device)

    def codes(self, latents: Tensor, classes: Tensor) -> Tensor:
        """The decoder's input: z (n, latent), then class weights (n, classes) or their mix of S_y/a."""
        if self._columns is not None:
            assert self.warping is not None
            layer = self.warping.layer
            classes = classes @ (layer.dim * layer.class_matrix())[:, self._columns].T
        return torch.cat([latents, classes], dim=1)

    def decode(self, latents: Tensor, classes: Tensor) -> Tensor:
        """z (k, n, latent) and class weights (k, n, classes) -> pixel logits (k, n, size, size, channels)."""
        assert self.generator is not None
        codes = self.codes(latents.flatten(0, 1), classes.flatten(0, 1))
        return self.run(self.generator.decoder, codes).unflatten(0, classes.shape[:2])

    def image_costs(
        self,
        images: Tensor,
        features: Tensor,
        classes: Tensor,
        normal: Tensor,
        deviation: float,
        kl_weight: float = 1.0,
    ) -> Tensor:
        """−log p(x|y, z) + KL(q(z)‖p(z)) under `classes` (k, n, classes). -> (k, n)

        The k classes share one standard normal draw (n, latent), so that chance does not favour any.
        """
        assert self.generator is not None
        pixels = self.generator.decoder.target(images)
        q = self.generator.posterior_given(classes, features, pixels)
        logits = self.decode(q.sample(normal), classes)
        return self.generator.pixel_cost(logits, pixels, deviation) + kl_weight * gaussian_kl(q)

    def to_weights(self, **facts: Any) -> Weights:
        """Store the model without its autoencoder, which only training reads."""
        weights = super().to_weights(**facts)
        kept = {
            name: tensor for name, tensor in weights.tensors.items() if not name.startswith("autoencoder.")
        }
        return Weights(kept, weights.description)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.trusts_itself, device="cpu")

    def set_extra_state(self, state: Tensor) -> None:
        self.trusts_itself = bool(state)
