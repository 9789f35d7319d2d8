"""What the models of all tasks share: a backbone, perhaps a warp, and a stored form."""

from dataclasses import asdict, replace
from typing import Any, Self

import torch
from torch import nn

from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.networks.warping import Warping
from labelwarp.research.settings import BackboneSettings, WarpSettings
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy


class WarpableModel(nn.Module):
    """`head` holds the other arguments of a subclass's constructor, which are stored with the weights."""

    def __init__(self, backbone: BackboneSettings, image_size: int, **head: Any) -> None:
        super().__init__()
        self.backbone = Backbone(backbone, image_size)
        self.warping: Warping | None = None
        self._description: dict[str, Any] = {
            "backbone": asdict(backbone),
            "image_size": image_size,
            "head": head,
        }

    def insert_warp(self, taxonomy: Taxonomy, anchor_count: int, settings: WarpSettings) -> Warping:
        self.warping = Warping(taxonomy, self.backbone.dim, anchor_count, settings).to(
            self.backbone.mean.device
        )
        self._description |= {"taxonomy": taxonomy.to_dict(), "anchor_count": anchor_count}
        return self.warping

    def frozen_warp(self) -> nn.Module:
        return nn.Identity() if self.warping is None else self.warping.frozen()

    def to_weights(self, **facts: Any) -> Weights:
        description = self._description | facts
        if self.warping is not None:
            layer = self.warping.layer
            description["warp"] = asdict(replace(self.warping.settings, delta=layer.delta, steps=layer.steps))
        return Weights(self.state_dict(), description)

    @classmethod
    def from_weights(cls, weights: Weights, device: torch.device) -> Self:
        stored = weights.description
        model = cls(BackboneSettings(**stored["backbone"]), stored["image_size"], **stored["head"])
        if "warp" in stored:
            taxonomy = Taxonomy.from_dict(stored["taxonomy"])
            model.insert_warp(taxonomy, stored["anchor_count"], WarpSettings(**stored["warp"]))
        model.load_state_dict(weights.tensors)
        return model.to(device).eval()
