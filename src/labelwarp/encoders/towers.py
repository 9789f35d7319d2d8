"""An encoder's image and text networks, in PyTorch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from labelwarp.encoders.catalogue import Encoder, first_line, require_finite
from labelwarp.errors import LabelwarpError
from labelwarp.model_file.tracing import trace

_LONGEST_TEXT = 77  # tokens, where the tokenizer states no limit
_WITHOUT_TEXT = "Or fit without descriptions and with --ignore-names."


class ImageTower(nn.Module):
    """uint8 (n, side, side, 3) -> float32 (n, d), of length one."""

    mean: Tensor
    std: Tensor

    def __init__(self, encoder: Encoder, attention: str | None = None) -> None:
        super().__init__()
        self.size = encoder.size
        with _loading(encoder):
            self.network = (
                _timm_network(encoder) if encoder.library == "timm" else _Pooled(encoder, attention)
            )
        self.register_buffer("mean", 255 * torch.tensor(encoder.mean).view(-1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(encoder.std).view(-1, 1, 1))
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        return nn.functional.normalize(self.network(self.pixels(images)).float().flatten(1), dim=1)

    def pixels(self, images: Tensor) -> Tensor:
        pixels = images.permute(0, 3, 1, 2).float()
        if pixels.shape[-1] != self.size:
            pixels = nn.functional.interpolate(pixels, (self.size, self.size), mode="bicubic", antialias=True)
        return ((pixels - self.mean) / self.std).to(next(self.network.parameters()).dtype)


def image_tower(
    encoder: Encoder, device: torch.device, precision: str
) -> Callable[[Sequence[np.ndarray]], np.ndarray]:
    tower = ImageTower(encoder).to(device)
    tower.network.to(getattr(torch, precision))

    @torch.inference_mode()
    def encode(images: Sequence[np.ndarray]) -> np.ndarray:
        return require_finite(tower(torch.from_numpy(np.stack(images)).to(device)).cpu().numpy(), encoder)

    return encode


@torch.no_grad()
def last_block_inputs(
    dinov2: Encoder, batches: Iterable[Sequence[np.ndarray]], count: int, device: torch.device, precision: str
) -> Tensor:
    """bfloat16 (count, tokens, d)."""
    tower = ImageTower(dinov2).to(device)
    model: Any = tower.network.to(getattr(torch, precision)).model
    del model.encoder.layer[-1]
    model.layernorm = nn.Identity()
    shape = model.embeddings.position_embeddings.shape[1:]
    tokens, done = torch.empty(count, *shape, dtype=torch.bfloat16, device=device), 0
    for images in batches:
        pixels = tower.pixels(torch.from_numpy(np.stack(images)).to(device))
        tokens[done : (done := done + len(images))] = model(pixel_values=pixels).last_hidden_state
    return tokens


def traced_tower(encoder: Encoder, size: int) -> onnx.ModelProto:
    # Fused attention is traced with guards against NaN, which take longer than its softmax.
    tower, example = ImageTower(encoder, "eager"), torch.zeros(2, size, size, 3, dtype=torch.uint8)
    return trace(tower, example, "images", ["features"])


def text_tower(
    encoder: Encoder, device: torch.device, precision: str
) -> Callable[[Sequence[str]], np.ndarray]:
    """Texts -> float32 (n, d), of length one, in the space of the image tower."""
    from transformers import AutoTokenizer

    def tokenize(texts: Sequence[str]) -> Any:
        # SigLIP was trained on lower case, padded to the full length, and reads its last position.
        lower = [text.lower() for text in texts]
        return tokenizer(lower, padding="max_length", max_length=length, truncation=True, return_tensors="pt")

    with _loading(encoder, _WITHOUT_TEXT):
        model, _ = _transformers_model(encoder)
        tokenizer, config = AutoTokenizer.from_pretrained(encoder.folder), model.config.text_config
        length = min(tokenizer.model_max_length, config.max_position_embeddings, _LONGEST_TEXT)
        if len(tokenizer) > config.vocab_size or torch.equal(*tokenize(["cat", "dog"])["input_ids"]):
            raise ValueError("its tokenizer does not fit its text tower")
        del model.vision_model
    model.to(device, getattr(torch, precision))

    @torch.inference_mode()
    def encode(texts: Sequence[str]) -> np.ndarray:
        features = _pooled(model.get_text_features(**tokenize(texts).to(device)))
        return require_finite(
            nn.functional.normalize(features.float(), dim=1).cpu().numpy(), encoder, _WITHOUT_TEXT
        )

    return encode


class _Pooled(nn.Module):
    """One vector an image from any vision model of transformers."""

    def __init__(self, encoder: Encoder, attention: str | None) -> None:
        super().__init__()
        self.model, self._has_pooler = _transformers_model(encoder, attention)
        if hasattr(self.model, "text_model"):
            del self.model.text_model
        if self.model.config.model_type == "dinov2":
            resize_positions(self.model, encoder.size)

    def forward(self, pixels: Tensor) -> Tensor:
        if hasattr(self.model, "get_image_features"):
            return _pooled(self.model.get_image_features(pixel_values=pixels))
        output = self.model(pixel_values=pixels)
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        return output.last_hidden_state[:, 0] if pooled is None else pooled


def resize_positions(dinov2: Any, size: int) -> None:
    """Resize DINOv2's position embeddings once, instead of in every call."""
    embeddings, config = dinov2.embeddings, dinov2.config
    tokens = embeddings.cls_token.new_empty(1, 1 + (size // config.patch_size) ** 2, config.hidden_size)
    embeddings.position_embeddings = nn.Parameter(
        embeddings.interpolate_pos_encoding(tokens, size, size).detach()
    )


def _pooled(output: Any) -> Tensor:
    """Take the pooled tensor. Version 4 of transformers gives it bare, and version 5 in a record."""
    return output if isinstance(output, Tensor) else output.pooler_output


def _timm_network(encoder: Encoder) -> nn.Module:
    import timm

    create = partial(timm.create_model, f"local-dir:{encoder.folder}", pretrained=True, num_classes=0)
    try:  # transformers need their size at construction; convolutional networks refuse it
        return create(img_size=encoder.size)
    except TypeError:
        return create()


def _transformers_model(encoder: Encoder, attention: str | None = None) -> tuple[Any, bool]:
    """The model, and whether its pooler was trained: transformers fills missing weights at random."""
    from transformers import AutoModel

    model, report = AutoModel.from_pretrained(
        encoder.folder, output_loading_info=True, attn_implementation=attention
    )
    if any("pooler" not in key for key in report["missing_keys"]):
        raise LabelwarpError(f"The encoder {encoder.name} lacks some of its weights. Fetch or save it again.")
    return model.float().eval(), not report["missing_keys"]


@contextmanager
def _loading(encoder: Encoder, way_round: str = "") -> Iterator[None]:
    """Keep the caller's random state and terminal clean, and name the encoder if it fails."""
    from transformers.utils import logging as messages

    verbosity, had_bars = messages.get_verbosity(), messages.is_progress_bar_enabled()
    messages.set_verbosity_error()
    messages.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    except (LabelwarpError, MemoryError):
        raise
    except Exception as error:  # each library raises its own types
        raise LabelwarpError(
            f"Could not load the encoder {encoder.name} ({first_line(error)}). "
            f"Check the files in {encoder.folder}. {way_round}".strip()
        ) from error
    finally:
        messages.set_verbosity(verbosity)
        if had_bars:
            messages.enable_progress_bar()
