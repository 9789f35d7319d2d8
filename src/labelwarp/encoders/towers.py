"""An encoder's image and text networks, in PyTorch."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from labelwarp.encoders.catalogue import DEFAULT_ENCODERS, Encoder, require_finite
from labelwarp.encoders.fetching import first_line, image_processor
from labelwarp.encoders.patches import PATCHES
from labelwarp.errors import LabelwarpError
from labelwarp.model_file.tracing import trace

_LONGEST_TEXT = 77  # tokens, where the tokenizer states no limit
_STEADY = 0.9999  # the cosine between two passes of one image
_WITHOUT_TEXT = "Or fit without descriptions and with --ignore-names."


class ImageTower(nn.Module):
    """uint8 (n, side, side, 3) -> features (n, d) of length one, and perhaps the `PATCHES` (n, p, d)."""

    mean: Tensor
    std: Tensor

    def __init__(self, encoder: Encoder, attention: str | None = None) -> None:
        super().__init__()
        self.size, self._patch_block = encoder.size, encoder.patch_block
        with _loading(encoder):
            self.network = _image_network(encoder, attention)
            mean, std, self._is_bgr = _pixel_recipe(encoder)
        self.register_buffer("mean", 255 * torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std).view(-1, 1, 1))
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if not self._patch_block:
            return (nn.functional.normalize(self.network(self.pixels(images)).float().flatten(1), dim=1),)
        dinov2: Any = self.network.model
        output = dinov2(pixel_values=self.pixels(images), output_hidden_states=True)
        depths = output.hidden_states[self._patch_block], output.last_hidden_state
        # ONNX Runtime 1.18 aborts on a LayerNormalization that has no bias and several readers.
        one = torch.ones(depths[0].shape[-1], device=images.device)
        patches = (nn.functional.layer_norm(each[:, 1:].float(), one.shape, one, 0 * one) for each in depths)
        return nn.functional.normalize(output.pooler_output.float(), dim=1), *patches

    def pixels(self, images: Tensor) -> Tensor:
        pixels = (images.flip(3) if self._is_bgr else images).permute(0, 3, 1, 2).float()
        if pixels.shape[-1] != self.size:
            pixels = nn.functional.interpolate(pixels, (self.size, self.size), mode="bicubic", antialias=True)
        return ((pixels - self.mean) / self.std).to(next(self.network.parameters()).dtype)


def image_tower(
    encoder: Encoder, device: torch.device, precision: str
) -> Callable[[np.ndarray], list[np.ndarray]]:
    tower = ImageTower(encoder).to(device)
    tower.network.to(getattr(torch, precision))

    @torch.inference_mode()
    def encode(images: np.ndarray) -> list[np.ndarray]:
        return [each.cpu().numpy() for each in tower(torch.from_numpy(images).to(device))]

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
    return trace(tower, example, "images", ["features", *PATCHES * bool(encoder.patch_block)])


def text_tower(
    encoder: Encoder, device: torch.device, precision: str
) -> Callable[[Sequence[str]], np.ndarray]:
    """Texts -> float32 (n, d), of length one, in the space of the image tower."""
    with _loading(encoder, _WITHOUT_TEXT):
        model, read = (_open_clip_text if encoder.library == "open_clip" else _transformers_text)(
            encoder, device
        )
    model.to(device, getattr(torch, precision))

    @torch.inference_mode()
    def encode(texts: Sequence[str]) -> np.ndarray:
        features = nn.functional.normalize(read(texts).float(), dim=1)
        return require_finite(features.cpu().numpy(), encoder, _WITHOUT_TEXT)

    return encode


def _open_clip_text(encoder: Encoder, device: torch.device) -> tuple[Any, Callable[[Sequence[str]], Tensor]]:
    import open_clip

    model, tokenize = _open_clip_model(encoder), open_clip.get_tokenizer(f"local-dir:{encoder.folder}")
    del model.visual
    return model, lambda texts: model.encode_text(tokenize(list(texts)).to(device))


def _transformers_text(
    encoder: Encoder, device: torch.device
) -> tuple[Any, Callable[[Sequence[str]], Tensor]]:
    from transformers import AutoTokenizer

    def tokenize(texts: Sequence[str]) -> Any:
        # SigLIP was trained on lower case, padded to the full length, and reads its last position.
        lower = [text.lower() for text in texts]
        return tokenizer(lower, padding="max_length", max_length=length, truncation=True, return_tensors="pt")

    model, _ = _transformers_model(encoder)
    tokenizer, config = AutoTokenizer.from_pretrained(encoder.folder), model.config.text_config
    length = min(tokenizer.model_max_length, config.max_position_embeddings, _LONGEST_TEXT)
    if len(tokenizer) > config.vocab_size or torch.equal(*tokenize(["cat", "dog"])["input_ids"]):
        raise ValueError("its tokenizer does not fit its text tower")
    del model.vision_model
    return model, lambda texts: _pooled(model.get_text_features(**tokenize(texts).to(device)))


class _Pooled(nn.Module):
    """One vector an image from any vision model of transformers."""

    def __init__(self, encoder: Encoder, attention: str | None) -> None:
        super().__init__()
        self.model, self._has_pooler = _transformers_model(encoder, attention)
        if hasattr(self.model, "text_model"):
            del self.model.text_model
        if self.model.config.model_type == "dinov2":
            resize_positions(self.model, encoder.size)
        if hasattr(getattr(self.model, "embeddings", None), "random_masking"):  # ViT-MAE
            self.model.embeddings.random_masking = lambda patches, *_, **__: (patches, None, None)
        self._has_class_token = any(
            re.search("cls_token|class_embedding", name) for name in self.model.state_dict()
        )
        if encoder.repository not in DEFAULT_ENCODERS:
            self._require_steady(encoder)

    def forward(self, pixels: Tensor) -> Tensor:
        if hasattr(self.model, "get_image_features"):
            return _pooled(self.model.get_image_features(pixel_values=pixels))
        output = self.model(pixel_values=pixels)
        pooled = getattr(output, "pooler_output", None) if self._has_pooler else None
        if pooled is not None:
            return pooled
        if (states := output.last_hidden_state).ndim == 4:  # (n, d, height, width)
            return states.mean((2, 3))
        return states[:, 0] if self._has_class_token else states.mean(1)

    @torch.no_grad()
    def _require_steady(self, encoder: Encoder) -> None:
        pixels = torch.randn(1, 3, encoder.size, encoder.size)
        first, second = self(pixels.repeat(2, 1, 1, 1)).flatten(1)
        if first.isfinite().all() and torch.cosine_similarity(first, second, 0) < _STEADY:
            raise LabelwarpError(
                f"The encoder {encoder.name} gives one image different features. Name another."
            )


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


def _pixel_recipe(encoder: Encoder) -> tuple[Sequence[float], Sequence[float], bool]:
    """The mean and deviation of pixels from 0 to 1, and whether blue comes first.

    They are read off what the encoder's own processor makes of noise, since its settings have many names.
    """
    is_known = encoder.library != "transformers" or encoder.repository in DEFAULT_ENCODERS
    if is_known or not image_processor(encoder.folder):
        return encoder.mean, encoder.std, False
    from transformers import AutoImageProcessor

    noise = np.random.default_rng(0).integers(256, size=(encoder.size, encoder.size, 3), dtype=np.uint8)
    processor = AutoImageProcessor.from_pretrained(encoder.folder)
    made = (
        processor(noise, do_resize=False, do_center_crop=False, return_tensors="pt")["pixel_values"]
        .double()
        .numpy()
    )
    for is_bgr in (False, True) if made.shape == (1, 3, *noise.shape[:2]) else ():
        ours, theirs = (noise[..., ::-1] if is_bgr else noise).reshape(-1, 3).T / 255, made.reshape(3, -1)
        std = ours.std(axis=1) / theirs.std(axis=1)
        mean = ours.mean(axis=1) - std * theirs.mean(axis=1)
        if np.allclose(theirs * std[:, None] + mean[:, None], ours, atol=1e-4):
            return mean.round(7).tolist(), std.round(7).tolist(), is_bgr
    raise LabelwarpError(
        f"The processor of {encoder.name} does more than scale pixels, which a model file cannot repeat. "
        "Name another encoder."
    )


def _open_clip_model(encoder: Encoder) -> Any:
    import open_clip

    return open_clip.create_model(f"local-dir:{encoder.folder}", require_pretrained=True).eval()


def _image_network(encoder: Encoder, attention: str | None) -> nn.Module:
    if encoder.library != "timm":
        return (
            _open_clip_model(encoder).visual
            if encoder.library == "open_clip"
            else _Pooled(encoder, attention)
        )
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
