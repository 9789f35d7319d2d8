"""The files of `stored/` were written by earlier releases, through `record.py`. Never write them again."""

import inspect
import lzma
import pydoc
import re
from dataclasses import asdict
from pathlib import Path

import onnx
import pytest
import torch
import typer

from labelwarp.cli import app
from labelwarp.project.tasks import TASKS
from labelwarp.research.settings import Schedule, Settings, dotted

KINDS = {
    "fewshot": {"validation.episodes": 5, "evaluate.episodes": 5, "prior.strength_grid": [0, 8]},
    "semisupervised": {
        "labels.fraction": 0.25,
        "backbone.width": 1,
        "learner": {"name": "m2", "latent": 4, "decoder_width": 2},
    },
}
_NOT_CONSTRUCTED = {
    f"labelwarp.{name}" for name in ("Classifier", "Prediction", "Guess", "Damaged", "LabelwarpError")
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
        return -self.loss(-1, None).item()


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


def _callable(name, function):
    """A line for each parameter, and one for those without a default: only optional ones may be added."""
    parameters = inspect.signature(function).parameters.values()
    yield f"{name} requires {[each.name for each in parameters if each.default is each.empty]}"
    for position, each in enumerate(parameters):
        place = "keyword" if each.kind is each.KEYWORD_ONLY else position
        yield f"{name} takes {place}: {each.replace(annotation=each.empty)}"


def _python(page):
    """The names and members that the page's table promises."""
    for name, members in re.findall(r"^\| `(labelwarp\.[\w.]+)` \|(.*?)\|", page, re.MULTILINE):
        exported = pydoc.locate(name)
        assert exported is not None, name
        yield name
        if name not in _NOT_CONSTRUCTED:
            yield from _callable(name, exported)
        for member in re.findall(r"`(\w+)`", members):
            assert hasattr(exported, member) or member in exported.__annotations__, f"{name}.{member}"
            value = getattr(exported, member, None)
            yield from _callable(f"{name}.{member}", value) if callable(value) else [f"{name}.{member}"]


def _commands(name, command):
    yield f"{name} requires {[each.name for each in command.params if each.required]}"
    yield from (f"{name} {flag}" for each in command.params for flag in (*each.opts, *each.secondary_opts))
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


def _ports(name, model):
    for direction, ports in (("takes", model.graph.input), ("gives", model.graph.output)):
        for port in ports:
            tensor = port.type.tensor_type
            shape = ["N" if axis.dim_param else axis.dim_value for axis in tensor.shape.dim]
            kind = onnx.TensorProto.DataType.Name(tensor.elem_type)
            yield f"{name} {direction} {port.name}: {kind} {shape}"


@pytest.fixture(scope="session")
def interface(root):
    """The public interface as lines, given each kind's metrics and classifier."""

    def lines(metrics, classifiers):
        return {
            *_python((root / "docs/python.md").read_text(encoding="utf-8")),
            *_commands("labelwarp", typer.main.get_command(app)),
            *(f"params.yaml {key}" for key, _ in dotted(asdict(Settings()))),
            *(f"{kind} metrics.json {key}" for kind in metrics for key, _ in dotted(metrics[kind])),
            *(line for kind in classifiers for line in _ports(f"{kind} classifier.onnx", classifiers[kind])),
        }

    return lines
