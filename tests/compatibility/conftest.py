"""The files of `stored/` were written by earlier releases, through `record.py`. Never write them again."""

import lzma
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file, save_file
from typer.testing import CliRunner

from labelwarp import Classifier
from labelwarp.cli import app
from labelwarp.images import load_images
from labelwarp.research.settings import Schedule
from labelwarp.research.tasks import TASKS

KINDS = {
    "fewshot": {"validation.episodes": 5, "evaluate.episodes": 5, "prior.strength_grid": [0, 8]},
    "semisupervised": {
        "labels.fraction": 0.25,
        "backbone.width": 1,
        "learner": {"name": "m2", "latent": 4, "decoder_width": 2},
    },
}
_COMMON = {
    "dataset": "folder",
    "pretrain.steps": 0,
    "finetune.steps": 0,
    "warp": {"compile": False, "delta": 200, "steps": 2, "anchors_per_class": 1},
}


class Regression:
    """What the stored checkpoint trains. It was stopped at step 2."""

    schedule = Schedule(steps=4, optimiser="adamw", validate_every=2)

    def __init__(self, stop_at=None):
        self.model, self._stop_at = torch.nn.Linear(3, 1), stop_at

    def loss(self, step, rng):
        if step == self._stop_at:
            raise KeyboardInterrupt
        return (self.model(torch.eye(3)) - 1).square().mean()

    def validate(self):
        return {"validation": round(-self.loss(-1, None).item(), 3)}


@pytest.fixture(scope="session")
def regression():
    return Regression


@pytest.fixture(
    scope="session", params=sorted((Path(__file__).parent / "stored").glob("*")), ids=lambda f: f.name
)
def release(request, tmp_path_factory):
    """A folder with one release's files, unpacked."""
    folder = tmp_path_factory.mktemp(request.param.name)
    for file in request.param.iterdir():
        content = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
        (folder / file.name.removesuffix(".xz")).write_bytes(content)
    return folder


@pytest.fixture(scope="session")
def images(make_images):
    return make_images([40] * 4)


@pytest.fixture(scope="session")
def tasks(images, settings_with, tmp_path_factory):
    cpu, cache = torch.device("cpu"), tmp_path_factory.mktemp("cache")
    return {
        kind: TASKS[kind](settings_with(_COMMON | params | {"task": kind}), images, cpu, cache)
        for kind, params in KINDS.items()
    }


@pytest.fixture(scope="session")
def pixels():
    """Two images that owe nothing to a random generator."""
    return (torch.arange(2 * 16 * 16 * 3) ** 2 % 251).to(torch.uint8).view(2, 16, 16, 3)


@pytest.fixture(scope="session")
def write_patterns():
    """Write tall photos that owe nothing to a random generator, for each of {folder: numbers}."""

    def write(root, folders):
        for folder, numbers in folders.items():
            (root / folder).mkdir(parents=True)
            for number in numbers:
                cells = (np.arange(6 * 4 * 3) ** 2 * (1 + number // 10) % 199).reshape(6, 4, 3)
                cells += (np.arange(6 * 4 * 3) ** 3 * (number + 1) % 53).reshape(6, 4, 3)
                pixels = cells.repeat(8, 0).repeat(8, 1).astype(np.uint8)
                Image.fromarray(pixels).save(root / folder / f"{number:02}.png")
        return root

    return write


@pytest.fixture(scope="session")
def repetitive_encoder(tiny_encoder, tmp_path_factory):
    """Its tensors repeat their first 251 numbers, so that a stored model compresses well."""
    folder = shutil.copytree(tiny_encoder, tmp_path_factory.mktemp("encoders") / "repetitive")
    weights = load_file(tiny_encoder / "model.safetensors")
    repeated = {name: np.resize(tensor.ravel()[:251], tensor.shape) for name, tensor in weights.items()}
    save_file(repeated, folder / "model.safetensors", {"format": "pt"})
    return folder


@pytest.fixture(scope="session")
def fitted(write_patterns, repetitive_encoder, tmp_path_factory):
    """The file that today's `labelwarp fit` writes."""
    names = ("cat/lion", "cat/lynx", "dog/fox", "dog/wolf")
    parts = {"train": range(6), "test": range(6, 8)}
    folders = {
        f"{part}/{name}": [10 * label + number for number in numbers]
        for part, numbers in parts.items()
        for label, name in enumerate(names)
    }
    photos = write_patterns(tmp_path_factory.mktemp("photos"), folders)
    model = tmp_path_factory.mktemp("fit") / "model.onnx"
    arguments = ("fit", photos, "-o", model, "--encoder", repetitive_encoder)
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    return model


@pytest.fixture(scope="session")
def outputs_of(write_patterns):
    """What a file of `fit` says of fixed photos: as it is, and with support that replaces or joins."""

    def outputs(classifier, queries):
        classifier.save(file := queries.with_name("model.onnx"))
        pixels = load_images(sorted(queries.iterdir()), classifier.size, whole_frame=True)
        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
        names = ["probabilities", "familiarity", "decision"]
        arrays = session.run(names, {"images": pixels})
        return {
            "classes": list(classifier.classes),
            "answers": [each.answer and each.answer.label for each in classifier.predict(queries)],
            **{name: array.tolist() for name, array in zip(names, arrays, strict=True)},
        }

    def stages(model, folder):
        folders = {"queries": [8, 18, 28, 48, 58], "new/cat/puma": [40, 41], "new/dog/fox": [50]}
        write_patterns(folder, folders)
        plain = Classifier.load(model, "cpu")
        replaced, added = (
            plain.with_support(folder / "new", add=add, replace=not add) for add in (False, True)
        )
        found = {"plain": plain, "replaced": replaced, "added": added}
        return {stage: outputs(classifier, folder / "queries") for stage, classifier in found.items()}

    return stages


@pytest.fixture(scope="session")
def table_of(write_patterns, tmp_path_factory):
    """What a model file predicts for fixed photos, without the cells that are empty."""
    photos = write_patterns(tmp_path_factory.mktemp("queries"), {"all": [8, 18, 28, 48, 58]})

    def table(model):
        frame = Classifier.load(model, "cpu").predict_frame(photos, all_probabilities=True)
        return frame.drop(columns="image").dropna(axis=1)

    return table
