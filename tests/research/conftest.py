import copy
import json
from dataclasses import replace
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "report/fixtures"


@pytest.fixture(scope="session")
def run_with():
    """The result of a tiny M2 run with +W+Q, with another gain or other dotted settings."""
    stored = json.loads((FIXTURES / "run.json").read_text(encoding="utf-8"))

    def make(settings=(), gain=0.0):
        result = copy.deepcopy(stored)
        for key, value in dict(settings).items():
            section, _, name = key.rpartition(".")
            (result["settings"][section] if section else result["settings"])[name] = value
        result["arms"]["+W+Q"]["accuracy"]["top1"] += gain
        result["differences"]["+W+Q - baseline"]["top1"] = {"mean": gain, "interval": 0.1}
        return result

    return make


@pytest.fixture(scope="session")
def fresh_objective():
    """A task's fine-tuning objective on an untrained network, with nothing added yet."""
    import torch

    from labelwarp.research.training.devices import seeded

    def make(task, split):
        with seeded(0, torch.device("cpu")):
            untrained = replace(task, device=torch.device("cpu")).pretraining(split).finish()
            return task.finetuning(split, untrained)

    return make
