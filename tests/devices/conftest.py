"""Tests marked `gpu` compare CUDA with the CPU. LABELWARP_TEST_DEVICE=cpu tries their logic without it."""

import os
from types import SimpleNamespace

import pytest
import torch

from labelwarp import Taxonomy
from labelwarp.research.training.devices import select_device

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
def prepare(make_images, settings_with, taxonomy, tmp_path_factory):
    """A case on a device: its task and split, and the objective of a fresh model with no warp yet."""
    from labelwarp.research.tasks import TASKS, Context
    from labelwarp.research.tasks.fewshot.model import FewShotModel
    from labelwarp.research.tasks.fewshot.objective import EpisodicObjective
    from labelwarp.research.tasks.partly_labelled.objective import PartlyLabelledObjective

    images = make_images([48] * 4)

    def make(case, device, params=None):
        settings = settings_with(_COMMON | CASES[case] | (params or {}))
        context = Context(settings, images, device, tmp_path_factory.mktemp("cache"))
        task = TASKS[settings.task](context)
        split = task.split(taxonomy)
        torch.manual_seed(0)
        if settings.task == "fewshot":
            objective = EpisodicObjective(context, split, FewShotModel(settings.backbone, 16).to(device))
        else:
            objective = PartlyLabelledObjective(context, split, task.new_model(split), pretraining=False)
        if settings.constraint.enabled:
            objective.add_constraint(taxonomy)
        return SimpleNamespace(settings=settings, task=task, split=split, objective=objective)

    return make
