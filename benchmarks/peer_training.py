"""Conv4 ProtoNet training beside easyfsl, with the same network, episodes, augmentation and precision."""

import copy
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from unittest.mock import patch

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset, Sampler
from torchvision import transforms

from benchmarks.features import CurrentRun, current_run
from benchmarks.harness import Comparison, Row, Timing, compare
from benchmarks.training import stepper
from labelwarp.research.networks.backbone import Backbone
from labelwarp.research.training.devices import mixed_precision, trains_in_bfloat16

TARGET = 2.5
WAYS, SHOTS, QUERIES = 20, 3, 3
STEPS = 10
_JITTER = 0.4


def run(device: torch.device) -> list[Comparison]:
    choices = {trains_in_bfloat16(device, asked) for asked in (False, True)}
    return [_compare_in(device, bfloat16) for bfloat16 in sorted(choices)]


def _compare_in(device: torch.device, bfloat16: bool) -> Comparison:
    current = current_run(device)
    episodes: dict[str, object] = {"ways": WAYS, "shots": SHOTS, "queries": QUERIES, "per_step": 1}
    current = current.changed(episodes=episodes, augment={"crop_padding": 4, "flip": True, "jitter": _JITTER})
    objective = current.objective()
    objective.model.allows_bfloat16 = bfloat16
    backbone, step = objective.model.backbone, stepper(objective, current)
    images = _Images(current)

    pixels = torch.stack([images[index][0] for index in range(8)]).to(device)
    with torch.no_grad():
        ours, theirs = backbone.network(pixels), _usual_layout(backbone).eval()(pixels)
    error = float((ours - theirs).norm() / ours.norm())

    cores = os.cpu_count() or 1
    peers = {
        f"easyfsl, {workers} workers": workers for workers in sorted({0, 1, min(cores, 4), min(cores, 8)})
    }
    # In a process of its own, easyfsl runs as its users have it, without our allocator settings.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:

        def remote(workers: int) -> None:
            pool.submit(_train_as_usual, workers, device, bfloat16).result()

        contenders: dict[str, Callable[[], object]] = {
            "labelwarp": lambda: [step() for _ in range(STEPS)],
            **{name: partial(remote, workers) for name, workers in peers.items()},
            "easyfsl with our layout and allocator": _easyfsl(
                copy.deepcopy(backbone.network), images, 0, device, bfloat16
            ),
        }
        timings = compare(contenders, device=device, repeats=7, warmup=1)
        pool.submit(_stop_workers).result()

    rows = [
        Row(name, timing, error if name in peers else None, _rate(timing)) for name, timing in timings.items()
    ]
    ratio = min(timings[name].median_ms for name in peers) / timings["labelwarp"].median_ms
    precision = "bfloat16" if bfloat16 else "float32"
    title = f"Conv4 ProtoNet training in {precision}, {STEPS} steps with crop, flip and colour jitter"
    return Comparison(title, rows, ratio, f"≥ {TARGET}× the images a second of easyfsl", ratio >= TARGET)


@cache
def _usual_trainer(workers: int, device: torch.device, bfloat16: bool) -> Callable[[], None]:
    current = current_run(device)
    images = _Images(current)
    return _easyfsl(_usual_layout(current.model().backbone), images, workers, device, bfloat16)


def _train_as_usual(workers: int, device: torch.device, bfloat16: bool) -> None:
    _usual_trainer(workers, device, bfloat16)()
    if device.type == "cuda":
        torch.cuda.synchronize()


def _stop_workers() -> None:
    _usual_trainer.cache_clear()


def _rate(timing: Timing) -> str:
    return f"{1000 * STEPS * WAYS * (SHOTS + QUERIES) / timing.median_ms:,.0f} images a second"


def _usual_layout(backbone: Backbone) -> nn.Module:
    """The same function and weights as Conv4 is usually written: ReLU before pooling, channels first."""
    layers = list(copy.deepcopy(backbone.network).children())
    for index in range(len(layers) - 1, 0, -1):
        if isinstance(layers[index], nn.ReLU) and isinstance(layers[index - 1], nn.MaxPool2d):
            layers[index - 1], layers[index] = layers[index], layers[index - 1]
    return nn.Sequential(*layers).to(memory_format=torch.contiguous_format)


class _Images(Dataset[tuple[Tensor, int]]):
    """Decoded images in memory, transformed one at a time, as easyfsl expects."""

    def __init__(self, current: CurrentRun) -> None:
        backbone, images, split = current.task.settings.backbone, current.task.images, current.split
        self._images = images.images[split.train]
        self._labels: list[int] = images.labels[split.train].tolist()
        self._transform = transforms.Compose(
            [
                transforms.RandomCrop(32, padding=4),
                transforms.ColorJitter(_JITTER, _JITTER, _JITTER),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize(
                    [mean / 255 for mean in backbone.mean], [std / 255 for std in backbone.std]
                ),
            ]
        )

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self._transform(Image.fromarray(self._images[index])), self._labels[index]

    def get_labels(self) -> list[int]:
        return self._labels


def _easyfsl(
    network: nn.Module, images: _Images, workers: int, device: torch.device, bfloat16: bool
) -> Callable[[], None]:
    from easyfsl.methods import PrototypicalNetworks
    from easyfsl.samplers import TaskSampler

    # easyfsl passes Sampler an argument that PyTorch no longer takes.
    with patch.object(Sampler, "__init__", lambda self, data_source=None: None):
        sampler = TaskSampler(images, WAYS, SHOTS, QUERIES, STEPS)
    loader = DataLoader(
        images,
        batch_sampler=sampler,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=device.type == "cuda",
        collate_fn=sampler.episodic_collate_fn,
    )
    model = PrototypicalNetworks(network).to(device).train()
    optimiser = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, nesterov=True, weight_decay=5e-4)

    def train() -> None:
        for episode in loader:
            support, support_labels, query, query_labels = (part.to(device) for part in episode[:4])
            optimiser.zero_grad()
            with mixed_precision(device, bfloat16):
                model.process_support_set(support, support_labels)
                loss = functional.cross_entropy(model(query), query_labels)
            loss.backward()
            optimiser.step()

    return train
