"""Tests marked `gpu` compare CUDA with the CPU. LABELWARP_TEST_DEVICE=cpu tries their logic without it."""

import os
from types import SimpleNamespace

import pytest
import torch

from labelwarp import Taxonomy
from labelwarp.research.training.devices import dedicate_process, select_device

_PARTLY = {
    "task": "semisupervised",
    "labels.fraction": 0.25,
    "backbone": {"width": 1},
    "learner": {"labelled_batch": 8, "unlabelled_batch": 12, "latent": 4, "decoder_width": 2},
}
_EPISODES = {"episodes": {"ways": 3, "shots": 2, "queries": 2}, "validation.episodes": 5}
_Q = _PARTLY | {"task": "constraint", "constraint.reconstruction_weight": 0.1}
# Between them, every network, head, learner, target and augmentation.
CASES = {
    "proto": _EPISODES | {"augment.jitter": 0.4, "head.label_smoothing": 0.1},
    "released": _EPISODES | {"warp.scaling": "released", "warp.form": "symmetric"},
    "ridge": _EPISODES | {"head.name": "ridge", "backbone.name": "resnet12", "warp.anchors": "batch"},
    "svm": _EPISODES | {"head.name": "svm", "backbone.input_size": 24, "warp.anchors": "within_class"},
    "supervised": _PARTLY | {"labels.coarse_fraction": 0.2, "warp.unit_length": True},
    "m2": _PARTLY | {"learner.name": "m2"},
    "m2_exact": _PARTLY | {"learner.name": "m2", "learner.exact_sum": True},
    "shot_vae": _PARTLY | {"learner.name": "shot_vae"},
    "shot_vae_matched": _PARTLY | {"learner.name": "shot_vae", "learner.optimal_match": True},
    "semantic": _PARTLY | {"learner.name": "semantic"},
    "consistency": _Q | {"learner.name": "consistency", "distort.elastic": 0.1, "augment.noise": 0.3},
    "oracle": _Q | {"backbone.name": "mlp", "constraint.target": "batch_oracle"},
    "marks": _Q | {"backbone.name": "cnn", "constraint.target": "marked"},
    "ranges": _Q | {"constraint.target": "marked", "constraint.marks": "range"},
    "autoregressive": _Q | {"constraint.target": "marked", "constraint.switch_step": 0},
}
_COMMON = {
    "dataset": "folder",
    "warp": {"enabled": True, "compile": False, "delta": 50, "refresh_every": 2},
    "pretrain": {"steps": 4, "validate_every": 2},
    "finetune": {"steps": 4, "validate_every": 2},
}


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs CUDA; `make test-gpu` runs these")


@pytest.fixture
def device():
    name = os.environ.get("LABELWARP_TEST_DEVICE")
    if name is None and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    selected = select_device(name or "cuda")
    dedicate_process(selected)
    torch.use_deterministic_algorithms(True)  # an error where training only warns
    yield selected
    torch.use_deterministic_algorithms(False)


@pytest.fixture(scope="session")
def taxonomy():
    return Taxonomy([(f"class{label:02}", f"pair{label // 2}") for label in range(4)])


@pytest.fixture(params=CASES)
def case(request):
    return request.param


@pytest.fixture(scope="session")
def prepare(make_images, settings_with, taxonomy, fresh_objective, tmp_path_factory):
    """A case on a device: its task and split, and the objective of a fresh model with no warp yet."""
    from labelwarp.research.tasks import TASKS

    images = make_images([48] * 4)

    def make(case, device, params=None):
        settings = settings_with(_COMMON | CASES[case] | (params or {}))
        task = TASKS[settings.task](settings, images, device, tmp_path_factory.mktemp("cache"))
        split = task.split(taxonomy)
        objective = fresh_objective(task, split)
        if settings.constraint.enabled:
            torch.manual_seed(0)
            objective.add_constraint(task.frequencies(split, taxonomy), settings.constraint)
        return SimpleNamespace(settings=settings, task=task, split=split, objective=objective)

    return make
