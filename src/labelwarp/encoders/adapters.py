"""Training low-rank adapters (Hu et al. 2022) in DINOv2's attention, on a few labelled images."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from labelwarp.encoders.catalogue import Encoder
from labelwarp.encoders.compute import Compute
from labelwarp.encoders.towers import ImageTower
from labelwarp.files import write_bytes
from labelwarp.images.turns import turned
from labelwarp.progress import progress_bar

_MATRICES = ("attention.query", "attention.key", "attention.value", "output.dense")  # in the modules' order
_SECONDS_BETWEEN_CHECKPOINTS = 20
_FOR_THE_MEANS = 4  # images of each class


@dataclass(frozen=True)
class AdapterSettings:
    """The constants of the training."""

    rank: int = 8
    adapted: float = 2 / 3  # of the blocks, from the last
    batch: int = 12
    steps_a_root: float = 10.0  # times the square root of the number of labels
    most_steps: int = 1000
    rate: float = 3e-3
    warm_up: float = 0.2  # of the steps
    light: float = 0.2  # by which an image may be made brighter or darker
    logit_scale: float = 12.0
    smoothing: float = 0.1

    def steps(self, labels: int) -> int:
        return min(round(self.steps_a_root * math.sqrt(labels)), self.most_steps)


class Examples(NamedTuple):
    """What the adapters learn from."""

    pixels: Callable[[Sequence[int]], np.ndarray]  # positions among the labels -> uint8 (n, side, side, 3)
    labels: np.ndarray  # (labels,), from 0, and with every number in use
    turns: Sequence[int]  # those of `turned` that keep the class


Pooling = tuple[np.ndarray, np.ndarray, float]
"""The centre, the whitening and the power by which a photo's patches are weighed."""


class Adapted(nn.Module):
    """The encoder with adapters, and a cosine classifier on its features and on its pooled patches."""

    def __init__(
        self, encoder: Encoder, pooling: Pooling, compute: Compute, settings: AdapterSettings, seed: int
    ) -> None:
        super().__init__()
        self._compute = compute
        self.tower, self.downs, self.ups = ImageTower(encoder), nn.ParameterList(), nn.ParameterList()
        self.names: list[str] = []
        self.means, generator = nn.ParameterList(), torch.Generator().manual_seed(seed)
        dinov2: Any = self.tower.network.model
        blocks = list(enumerate(dinov2.encoder.layer))
        for block, layer in blocks[-math.ceil(settings.adapted * len(blocks)) :]:
            linears = [each for each in layer.attention.modules() if isinstance(each, nn.Linear)]
            for name, linear in zip(_MATRICES, linears, strict=True):
                drawn = torch.randn(settings.rank, linear.in_features, generator=generator)
                self.downs.append(drawn / math.sqrt(3 * linear.in_features))
                self.ups.append(torch.zeros(linear.out_features, settings.rank))
                linear.register_forward_hook(self._adapter(len(self.names)))
                self.names.append(f"encoder.layer.{block}.attention.{name}.weight")
        *arrays, self._power = pooling
        self.pooling = nn.ParameterList(map(torch.tensor, arrays)).requires_grad_(False)

    def views(self, images: Tensor) -> list[Tensor]:
        """The features and the pooled patches, (n, d) each."""
        with self._compute.autocast():
            features, patches, _ = self.tower(images)
        centre, whitening = self.pooling
        salience = ((patches - centre) @ whitening).square().sum(dim=2)
        weights = (self._power * salience.clamp(min=1e-12).log()).softmax(dim=1)
        return [features, (weights[:, None] @ patches)[:, 0]]

    def forward(self, images: Tensor) -> list[Tensor]:
        """Each view's cosines to the class means, (n, classes), about the mean of those."""
        return [
            functional.normalize(view - means.mean(0)) @ functional.normalize(means - means.mean(0)).T
            for view, means in zip(self.views(images), self.means, strict=True)
        ]

    def merged(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Add the adapters to the encoder's stored `weights`."""
        changes = zip(self.names, self.downs, self.ups, strict=True)
        return weights | {
            name: weights[name] + (up @ down).detach().to(weights[name]) for name, down, up in changes
        }

    def _adapter(self, number: int) -> Callable[[nn.Module, tuple[Tensor], Tensor], Tensor]:
        return lambda _, given, output: output + given[0] @ self.downs[number].T @ self.ups[number].T


def train_adapters(
    encoder: Encoder,
    examples: Examples,
    pooling: Pooling,
    compute: Compute,
    seed: int,
    checkpoint: Path,
    title: str,
    settings: AdapterSettings = AdapterSettings(),
) -> Adapted:
    """Train on classes drawn evenly. A killed run goes on from its `checkpoint`, to the same result."""
    labels, device = examples.labels, compute.torch_device()
    model, steps = Adapted(encoder, pooling, compute, settings, seed).to(device), settings.steps(len(labels))
    with torch.no_grad():
        firsts = (np.flatnonzero(labels == each)[:_FOR_THE_MEANS] for each in range(labels.max() + 1))
        views = [model.views(torch.from_numpy(examples.pixels(rows.tolist())).to(device)) for rows in firsts]
        model.means.extend(torch.stack([rows.mean(0) for rows in view]) for view in zip(*views, strict=True))
    trained = [each for each in model.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW([*model.downs, *model.ups], settings.rate)
    optimiser.add_param_group({"params": list(model.means), "weight_decay": 0})
    start, saved = _resume(checkpoint, trained, optimiser), time.monotonic()
    for step in progress_bar(title, range(start, steps), steps, "steps", initial=start):
        images, truth = draw_batch(examples, np.random.default_rng([seed, step]), settings)
        for group in optimiser.param_groups:
            group["lr"] = settings.rate * _one_cycle((step + 0.5) / steps, settings.warm_up)
        optimiser.zero_grad()
        logits = settings.logit_scale * torch.cat(model(images.to(device)))
        functional.cross_entropy(
            logits, truth.to(device).repeat(2), label_smoothing=settings.smoothing
        ).backward()
        nn.utils.clip_grad_norm_(trained, 1.0)
        optimiser.step()
        if time.monotonic() - saved >= _SECONDS_BETWEEN_CHECKPOINTS:
            write_bytes(checkpoint, save(dict(_state(trained, optimiser))))
            saved = time.monotonic()
    return model


def draw_batch(
    examples: Examples, generator: np.random.Generator, settings: AdapterSettings
) -> tuple[Tensor, Tensor]:
    """Draw uint8 images, turned and lit at random, and their labels. Classes are about equally likely."""
    labels = examples.labels
    chances = 1 / np.bincount(labels)[labels]
    rows = generator.choice(len(labels), min(settings.batch, len(labels)), False, chances / chances.sum())
    images = np.stack(
        [turned(each, generator.choice(examples.turns)) for each in examples.pixels(rows.tolist())]
    )
    light = 1 + settings.light * generator.uniform(-1, 1, (len(rows), 1, 1, 1))
    return torch.from_numpy((images * light).clip(0, 255).astype(np.uint8)), torch.from_numpy(labels[rows])


def _one_cycle(done: float, warm_up: float) -> float:
    return (
        done / warm_up if done < warm_up else (1 + math.cos(math.pi * (done - warm_up) / (1 - warm_up))) / 2
    )


def _state(trained: Sequence[Tensor], optimiser: torch.optim.Optimizer) -> Iterator[tuple[str, Tensor]]:
    for number, weights in enumerate(trained):
        for name, value in {"weights": weights, **optimiser.state[weights]}.items():
            yield f"{number} {name}", value.detach().cpu()


@torch.no_grad()
def _resume(checkpoint: Path, trained: Sequence[Tensor], optimiser: torch.optim.Optimizer) -> int:
    """Load what `_state` gave, and return the number of steps that are done."""
    stored: dict[str, Tensor] = {}
    with suppress(FileNotFoundError, SafetensorError):  # then it starts afresh
        stored = load_file(checkpoint)
    for key, value in stored.items():
        number, name = key.split()
        if name == "weights":
            trained[int(number)].copy_(value)
        else:
            weights = trained[int(number)]
            optimiser.state[weights][name] = value if name == "step" else value.to(weights.device)
    return int(stored.get("0 step", 0))
