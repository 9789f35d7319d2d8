"""Pretrained networks by their Hugging Face name, or from a folder in the same layout."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import torch
from torch import Tensor, nn

from labelwarp.errors import LabelwarpError
from labelwarp.files import read_json

if TYPE_CHECKING:
    from transformers import Dinov2Model

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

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


class Pretrained(NamedTuple):
    network: nn.Module
    mean: Sequence[float]  # of pixels from 0 to 1
    std: Sequence[float]


def load_pretrained(name: str, input_size: int) -> Pretrained:
    config = Path(name) / "config.json"
    try:
        if config.is_file() and "architecture" in read_json(config):
            return _from_timm(f"local-dir:{name}", input_size)
        if name.startswith("timm/"):
            return _from_timm(name.removeprefix("timm/"), input_size)
        return _from_transformers(name, input_size)
    except LabelwarpError:
        raise
    except Exception as error:  # the hub clients raise many unrelated types
        raise LabelwarpError(
            f"Could not load the backbone {name!r}: {str(error).strip().splitlines()[0]} "
            "Check backbone.name and the network, or give the path of a folder that holds the model."
        ) from error


def _from_timm(name: str, input_size: int) -> Pretrained:
    import timm

    try:  # transformers need their size at construction; convolutional networks refuse it
        network = timm.create_model(name, pretrained=True, num_classes=0, img_size=input_size)
    except TypeError:
        network = timm.create_model(name, pretrained=True, num_classes=0)
    preprocessing = timm.data.resolve_model_data_config(network)
    return Pretrained(network, preprocessing["mean"], preprocessing["std"])


def _from_transformers(name: str, input_size: int) -> Pretrained:
    from transformers import AutoConfig, Dinov2Model

    kind = AutoConfig.from_pretrained(name).model_type
    if kind != "dinov2":
        raise LabelwarpError(
            f"The backbone {name!r} is a {kind} model. Name a DINOv2 model, or one under timm/."
        )
    return Pretrained(
        _ClassToken(Dinov2Model.from_pretrained(name), input_size), _IMAGENET_MEAN, _IMAGENET_STD
    )


class _ClassToken(nn.Module):
    """DINOv2's class token, with the position embeddings resized once instead of in every call."""

    def __init__(self, model: "Dinov2Model", input_size: int) -> None:
        super().__init__()
        patch = cast(int, model.config.patch_size)
        if input_size % patch:
            raise LabelwarpError(
                f"DINOv2 cuts images into {patch}-pixel patches. "
                f"Make backbone.input_size a multiple of {patch}, such as {input_size - input_size % patch}."
            )
        embeddings = model.embeddings
        tokens = embeddings.cls_token.new_empty(1, 1 + (input_size // patch) ** 2, model.config.hidden_size)
        resized = embeddings.interpolate_pos_encoding(tokens, input_size, input_size)
        embeddings.position_embeddings = nn.Parameter(resized.detach())
        self.model = model
        self.register_load_state_dict_pre_hook(_adopt_names)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixel_values=pixels).pooler_output


def _adopt_names(module: nn.Module, stored: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Rename weights that were stored under another release of transformers, to what this one expects."""
    expected = module.state_dict(prefix=prefix)
    for early, later in _RENAMED.items():
        for key in [key for key in stored if early in key and key not in expected]:
            parts = stored.pop(key).chunk(len(later))
            stored.update((key.replace(early, name), part) for name, part in zip(later, parts, strict=True))
        for key in [key for key in expected if early in key and key.replace(early, later[0]) in stored]:
            stored[key] = torch.cat([stored.pop(key.replace(early, name)) for name in later])
