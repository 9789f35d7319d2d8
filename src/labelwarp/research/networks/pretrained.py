"""A pretrained encoder as a backbone that can be fine-tuned and stored."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from labelwarp.encoders.catalogue import find_encoder
from labelwarp.encoders.towers import ImageTower
from labelwarp.errors import LabelwarpError
from labelwarp.files import read_json

# DINOv2's parts as the hub and early releases of transformers name them, and as later ones do. Several
# later parts are one early part, cut along its first axis.
_RENAMED = {
    ".attention.attention.query.": [".attention.q_proj."],
    ".attention.attention.key.": [".attention.k_proj."],
    ".attention.attention.value.": [".attention.v_proj."],
    ".attention.output.dense.": [".attention.o_proj."],
    ".mlp.weights_in.": [".mlp.gate_proj.", ".mlp.up_proj."],
    ".mlp.weights_out.": [".mlp.down_proj."],
}


def load_pretrained(name: str, input_size: int) -> tuple[nn.Module, Tensor]:
    """Load a network for images of this side. Returns it with its pixels' mean and deviation, (2, 3)."""
    encoder = find_encoder(name if Path(name).is_dir() else name.removeprefix("timm/"))
    if encoder.library == "transformers":
        config = read_json(encoder.folder / "config.json")
        if (kind := config["model_type"]) != "dinov2":
            raise LabelwarpError(
                f"The backbone {name!r} is a {kind} model. Name a DINOv2 model, or one under timm/."
            )
        if input_size % (patch := config["patch_size"]):
            raise LabelwarpError(
                f"DINOv2 cuts images into {patch}-pixel patches. "
                f"Make backbone.input_size a multiple of {patch}, such as {input_size - input_size % patch}."
            )
    tower = ImageTower(replace(encoder, size=input_size))
    tower.network.register_load_state_dict_pre_hook(_adopt_names)
    return tower.network, torch.stack([tower.mean, tower.std]).flatten(1)


def _adopt_names(module: nn.Module, stored: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Rename weights that were stored under another release of transformers, to what this one expects."""
    expected = module.state_dict(prefix=prefix)
    for early, later in _RENAMED.items():
        for key in [key for key in stored if early in key and key not in expected]:
            parts = stored.pop(key).chunk(len(later))
            stored.update((key.replace(early, name), part) for name, part in zip(later, parts, strict=True))
        for key in [key for key in expected if early in key and key.replace(early, later[0]) in stored]:
            stored[key] = torch.cat([stored.pop(key.replace(early, name)) for name in later])
