"""The peer that trains every weight: timm's ResNet-18, for as many steps and images as `--tune` takes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import timm
import torch
from sklearn.metrics import balanced_accuracy_score
from torch import Tensor, nn

from benchmarks.fields.jobs import Figures, Job, classes_of, stored
from labelwarp.encoders.adapters import AdapterSettings, Examples, draw_batch
from labelwarp.encoders.compute import Compute
from labelwarp.images.decode import Preprocessing, decode_each, refuse_damaged
from labelwarp.rows import spread

TITLE = "ResNet-18, fine-tuned"
_RATES, _CHOOSING_SHOTS, _CHOOSING_PHOTOS = (3e-4, 1e-3, 3e-3), 16, 240
_MEAN, _DEVIATION = (
    255 * torch.tensor(each).view(3, 1, 1) for each in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
)


def resnet(job: Job) -> Figures:
    """The rate is chosen at 16 labels a class, on the training photos that have no label there."""
    labelled, others, test = job.files()
    if job.shots != _CHOOSING_SHOTS:
        rate = stored(TITLE, resnet, job._replace(shots=_CHOOSING_SHOTS))["rate"]
        assert rate is not None
        return {"accuracy": _accuracy(_trained(labelled, rate), labelled, test), "rate": rate}
    validation = [others[row] for row in spread(np.arange(len(others)), _CHOOSING_PHOTOS)]
    networks = {rate: _trained(labelled, rate) for rate in _RATES}
    rate = max(networks, key=lambda each: _accuracy(networks[each], labelled, validation))
    return {"accuracy": _accuracy(networks[rate], labelled, test), "rate": rate}


def _trained(files: Sequence[Path], rate: float) -> nn.Module:
    """No field has an up or a left, so every flip and turn is used."""
    names, labels = np.unique(classes_of(files), return_inverse=True)
    pixels, settings, generator = _pixels(files), AdapterSettings(), np.random.default_rng(0)
    torch.manual_seed(0)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=len(names))
    network.to(memory_format=torch.channels_last)
    optimiser, steps = torch.optim.AdamW(network.parameters(), rate), settings.steps(len(files))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps)
    examples = Examples(lambda rows: pixels[rows], labels, range(8))
    for _ in range(steps):
        images, truth = draw_batch(examples, generator, settings)
        optimiser.zero_grad()
        with Compute("cpu").autocast():
            logits = network(_inputs(images))
        nn.functional.cross_entropy(logits.float(), truth, label_smoothing=settings.smoothing).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


@torch.inference_mode()
def _accuracy(network: nn.Module, labelled: Sequence[Path], files: Sequence[Path]) -> float:
    logits = torch.cat([network(_inputs(each)) for each in torch.from_numpy(_pixels(files)).split(16)])
    predicted = np.unique(classes_of(labelled))[logits.argmax(dim=1)]
    return round(100 * float(balanced_accuracy_score(classes_of(files), predicted)), 2)


def _pixels(files: Sequence[Path]) -> np.ndarray:
    return np.stack(refuse_damaged(decode_each(files, Preprocessing(224))))


def _inputs(images: Tensor) -> Tensor:
    return (images.permute(0, 3, 1, 2) - _MEAN) / _DEVIATION
