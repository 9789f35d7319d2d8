"""What the models of all tasks share: a backbone, perhaps a warp, and a stored form."""

import math
from dataclasses import asdict, replace
from typing import Any, Self

import torch
from torch import nn

from labelwarp.errors import LabelwarpError
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.networks.warping import Warping
from labelwarp.research.settings import BackboneSettings, WarpSettings
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy

_NETWORK = "backbone.network."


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
        tensors = self.state_dict()
        if self.backbone.frozen:  # it is loaded by its name again
            description["frozen_magnitude"] = _magnitude(self.backbone)
            tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith(_NETWORK)}
        return Weights(tensors, description)

    @classmethod
    def from_weights(cls, weights: Weights, device: torch.device) -> Self:
        stored = weights.description
        model = cls(BackboneSettings(**stored["backbone"]), stored["image_size"], **stored["head"])
        if "warp" in stored:
            taxonomy = Taxonomy.from_dict(stored["taxonomy"])
            model.insert_warp(taxonomy, stored["anchor_count"], WarpSettings(**stored["warp"]))
        tensors = dict(weights.tensors)
        if "frozen_magnitude" in stored:
            if not math.isclose(_magnitude(model.backbone), stored["frozen_magnitude"], rel_tol=1e-6):
                raise LabelwarpError(
                    f"The backbone {stored['backbone']['name']} is not the one that these weights were "
                    "trained on. Restore it, or run `dvc repro --force pretrain-baseline`."
                )
            tensors |= model.backbone.network.state_dict(prefix=_NETWORK)
        model.load_state_dict(tensors)
        return model.to(device).eval()


def _magnitude(backbone: Backbone) -> float:
    """Tells networks apart, whatever a release of their library calls the weights."""
    return sum(each.detach().cpu().abs().sum(dtype=torch.float64).item() for each in backbone.parameters())
