"""What the models of all tasks share: a backbone, perhaps a warp, and a stored form."""

import math
from dataclasses import asdict, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.networks.warping import Warping
from labelwarp.research.settings import BackboneSettings, WarpSettings, upgraded_warp
from labelwarp.research.training.devices import trains_in_bfloat16
from labelwarp.research.training.ranks import run_network
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy

_NETWORK = "backbone.network."


class WarpableModel(nn.Module):
    """A backbone, perhaps with a warp. `head` holds a subclass's other arguments, which are stored too."""

    def __init__(self, backbone: BackboneSettings, image_size: int, **head: Any) -> None:
        super().__init__()
        self.backbone = Backbone(backbone, image_size)
        self.warping: Warping | None = None
        self.allows_bfloat16 = backbone.bfloat16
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

    def run(self, network: nn.Module, inputs: Tensor) -> Tensor:
        """Run the backbone or a decoder. Only in training is that shared among processes, or less precise."""
        return run_network(network, inputs, self.allows_bfloat16) if self.training else network(inputs)

    def frozen_warp(self) -> nn.Module:
        return nn.Identity() if self.warping is None else self.warping.frozen()

    def to_weights(self, **facts: Any) -> Weights:
        description = self._description | facts
        description["bfloat16"] = trains_in_bfloat16(self.backbone.mean.device, self.allows_bfloat16)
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
            model.insert_warp(taxonomy, stored["anchor_count"], WarpSettings(**upgraded_warp(stored["warp"])))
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


def backbone_moved(before: Weights, after: Weights) -> float:
    """The distance between two states' weight matrices and kernels, as a share of the first's length."""
    names = [name for name, tensor in after.tensors.items() if name.startswith(_NETWORK) and tensor.ndim > 1]
    if not names:  # it is frozen
        return 0.0
    start = [before.tensors[name].cpu() for name in names]
    steps = [after.tensors[name].cpu() - tensor for name, tensor in zip(names, start, strict=True)]
    return round(float(nn.utils.get_total_norm(steps) / nn.utils.get_total_norm(start)), 4)


def _magnitude(backbone: Backbone) -> float:
    """Sum the weights' sizes, which tells networks apart whatever their library calls the weights."""
    return sum(each.detach().cpu().abs().sum(dtype=torch.float64).item() for each in backbone.parameters())
