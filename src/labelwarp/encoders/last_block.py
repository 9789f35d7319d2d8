"""Tuning the last block of DINOv2. Only its class token is read, so a step costs next to nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_EPOCHS, _BATCH, _RATE, _SHARPNESS, _SMOOTHING = 10, 32, 5e-4, 16.0, 0.1


class Shape(NamedTuple):
    block: str  # the prefix of the last block's weights in the encoder's file
    heads: int
    epsilon: float

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Shape":
        block = f"encoder.layer.{config['num_hidden_layers'] - 1}."
        return cls(block, config["num_attention_heads"], config["layer_norm_eps"])


def class_token(tokens: Tensor, weights: Mapping[str, Tensor], shape: Shape) -> Tensor:
    """The last block's input (n, t, d) -> the encoder's output (n, d).

    There is one query, so the keys' matrix moves to its side, and the values' applies after the mixing.
    """

    def linear(name: str, rows: Tensor) -> Tensor:
        return functional.linear(rows, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def standardised(rows: Tensor) -> Tensor:
        return functional.layer_norm(rows, rows.shape[-1:], eps=shape.epsilon)

    def affine(name: str, rows: Tensor) -> Tensor:
        return rows * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def by_head(name: str) -> Tensor:
        return weights[f"{attention}.{name}.weight"].unflatten(0, (shape.heads, -1))

    block, attention, plain = shape.block, f"{shape.block}attention.attention", standardised(tokens)
    query = linear(f"{attention}.query", affine(f"{block}norm1", plain[:, 0])).unflatten(1, (shape.heads, -1))
    probes = torch.einsum("nhe,hed->nhd", query, by_head("key")) * weights[f"{block}norm1.weight"]
    mixed = (probes @ plain.mT / query.shape[-1] ** 0.5).softmax(dim=-1) @ plain
    values = torch.einsum("nhd,hed->nhe", affine(f"{block}norm1", mixed), by_head("value")).flatten(1)
    attended = linear(f"{block}attention.output.dense", values + weights[f"{attention}.value.bias"])
    token = tokens[:, 0] + weights[f"{block}layer_scale1.lambda1"] * attended
    hidden = functional.gelu(linear(f"{block}mlp.fc1", affine(f"{block}norm2", standardised(token))))
    token = token + weights[f"{block}layer_scale2.lambda1"] * linear(f"{block}mlp.fc2", hidden)
    return affine("layernorm", standardised(token))


def tune(
    tokens: Tensor, labels: np.ndarray, weights: Mapping[str, Tensor], shape: Shape, seed: int
) -> dict[str, Tensor]:
    """Train the last block to tell the `labels` (n,) apart by their cosines, and return all `weights`."""
    tuned = {
        name: weight.to(tokens.device, torch.float32, copy=True).requires_grad_()
        for name, weight in weights.items()
        if name.startswith((shape.block, "layernorm."))
    }

    def features(rows: Tensor) -> Tensor:
        return functional.normalize(class_token(tokens[rows].float(), tuned, shape))

    classes = torch.as_tensor(labels, device=tokens.device).unique(return_inverse=True)[1]
    with torch.no_grad():
        first = torch.cat([features(rows) for rows in torch.arange(len(tokens)).split(_BATCH)])
        means = functional.normalize(functional.one_hot(classes).T.float() @ first).requires_grad_()
    generator, rarity = torch.Generator().manual_seed(seed), 1 / classes.bincount().float().sqrt()
    epochs = (torch.randperm(len(tokens), generator=generator) for _ in range(_EPOCHS))
    batches = torch.cat(list(epochs)).split(_BATCH)
    optimiser = torch.optim.AdamW([*tuned.values(), means], _RATE, weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=len(batches))
    for rows in batches:
        logits = _SHARPNESS * features(rows) @ functional.normalize(means).T
        optimiser.zero_grad()
        functional.cross_entropy(logits, classes[rows], rarity, label_smoothing=_SMOOTHING).backward()
        optimiser.step()
        schedule.step()
    return {**weights, **{name: weight.detach().to(weights[name]) for name, weight in tuned.items()}}
