"""Two processes on gloo against one. The workers run this file as a script, once for all tests."""

import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from torch import nn

from labelwarp import LabelwarpError, Taxonomy
from labelwarp.research.tasks import TASKS
from labelwarp.research.training import launch, ranks
from labelwarp.research.training.loop import make_optimiser, take_step, train
from labelwarp.research.training.weights import digest

TAXONOMY = Taxonomy([(f"class{label:02}", f"pair{label // 2}") for label in range(4)])
COMMON = {
    "dataset": "folder",
    "warp": {"compile": False, "delta": 20, "refresh_every": 3},
    "finetune": {"steps": 4, "validate_every": 2, "learning_rate": 0.01},
}
# Odd batches give uneven shares, and three rows are too few to share.
PARTLY = {
    "task": "semisupervised",
    "labels.fraction": 0.25,
    "backbone.width": 1,
    "learner": {"labelled_batch": 7, "unlabelled_batch": 9, "latent": 4, "decoder_width": 2, "weight": 0.01},
}
CASES = {
    "fewshot": {
        "episodes": {"ways": 3, "shots": 1, "queries": 3, "separate_batch_norm": True},
        "validation.episodes": 5,
    },
    "shot_vae": PARTLY | {"learner.name": "shot_vae"},
    "constraint": PARTLY
    | {"task": "constraint", "learner.name": "consistency", "learner.confidence": 0, "backbone.name": "mlp"}
    | {"constraint.reconstruction_weight": 0.1},
}


def objective_of(task):
    torch.manual_seed(0)
    split = task.split(TAXONOMY)
    objective = task.finetuning(split, task.pretraining(split).finish())
    task.add_methods(objective, TAXONOMY)
    return objective


def gradients(task):
    """Of one step with frozen batch statistics, and the sizes of the backbone's batches."""
    objective, sizes = objective_of(task), []
    model = objective.model
    for module in model.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.eval().train = lambda mode=True, norm=module: norm
    model.backbone.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    optimiser = make_optimiser(model, task.settings.finetune)
    optimiser.step = lambda: None
    take_step(objective, optimiser, 1, (0,), ranks.averaged(model, objective.loss))
    return {name: parameter.grad for name, parameter in model.named_parameters()}, sizes


def states_in_training(task, checkpoint, stop_at=None):
    """The anchors and S that each step used, the curve, and the final state."""
    objective, used = objective_of(task), []
    loss, layer = objective.loss, objective.model.warping.layer

    def watched(step, rng):
        if step == stop_at:
            raise KeyboardInterrupt
        value = loss(step, rng)
        used.append(digest({"anchors": layer.anchors, "S": layer.class_matrix()}))
        return value

    objective.loss = watched
    history = train(objective, task.settings.finetune, seed=(0,), checkpoint=checkpoint, title="")
    return used, history.curve, digest(objective.model.state_dict())


def refuse():
    raise LabelwarpError("Only the first rank saw this.")


def work(folder):
    tasks, rank = pickle.loads((folder / "tasks").read_bytes()), ranks.rank()
    found = {name: gradients(task) for name, task in tasks.items()}

    task = tasks["shot_vae"]
    found["unbroken"] = states_in_training(task, folder / f"unbroken{rank}")
    with pytest.raises(KeyboardInterrupt):
        states_in_training(task, folder / f"broken{rank}", stop_at=3)
    found["resumed"] = states_in_training(task, folder / f"broken{rank}")

    class Dropping:
        model = nn.Sequential(nn.Linear(1, 1), nn.Dropout(0.5))

        def loss(self, step, rng):
            found["dropped"] = ranks.run_network(self.model, torch.ones(64, 1)).detach() == 0
            return self.model(torch.ones(1)).sum()

    take_step(Dropping(), make_optimiser(Dropping.model, task.settings.finetune), 0, (0,))
    with pytest.raises(LabelwarpError) as complaint:
        ranks.on_first(refuse)
    (folder / f"found{rank}").write_bytes(pickle.dumps(found | {"complaint": str(complaint.value)}))

    torch.distributed.barrier()
    if rank == 1:
        raise LabelwarpError("The second rank met bad input.")
    torch.distributed.barrier()


@pytest.fixture(scope="module")
def tasks(make_images, settings_with, tmp_path_factory):
    images, cache = make_images([40] * 4), tmp_path_factory.mktemp("cache")
    settings = {name: settings_with(COMMON | params) for name, params in CASES.items()}
    return {
        name: TASKS[each.task](each, images, torch.device("cpu"), cache) for name, each in settings.items()
    }


@pytest.fixture(scope="module")
def spawned(tasks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    (folder / "tasks").write_bytes(pickle.dumps(tasks))
    script = (
        "import sys\n"
        "from labelwarp.errors import exit_on_bad_input; from labelwarp.research.training import launch\n"
        "with exit_on_bad_input(): launch.start_workers(sys.argv[1:], 2, 'cpu')"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PET_")}
    environment["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    command = [sys.executable, "-c", script, __file__, folder]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert (folder / "found1").exists(), finished.stderr
    return finished, folder, [pickle.loads((folder / f"found{rank}").read_bytes()) for rank in range(2)]


@pytest.mark.parametrize("case", CASES)
def test_two_processes_give_the_gradients_of_one(spawned, tasks, case):
    expected, sizes = gradients(tasks[case])
    (first, first_sizes), (second, second_sizes) = (found[case] for found in spawned[2])
    assert first_sizes == [size if size < 4 else size // 2 for size in sizes] != second_sizes
    assert second_sizes == [size if size < 4 else size - size // 2 for size in sizes]
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert any(name.startswith(("warping", "autoencoder")) for name in expected)
    for name, gradient in expected.items():
        assert (first[name] - gradient).norm() < 1e-3 * gradient.norm(), name


def test_ranks_agree_on_anchors_and_s_at_every_step_and_one_writes(spawned):
    _, folder, (first, second) = spawned
    assert first["unbroken"] == second["unbroken"]
    assert len(set(first["unbroken"][0])) == 4
    assert [file.name for file in folder.glob("unbroken*")] == ["unbroken0"]


def test_all_ranks_resume_exactly_from_the_first_ones_checkpoint(spawned):
    for found in spawned[2]:
        used, *ending = found["unbroken"]
        assert found["resumed"] == (used[2:], *ending)


def test_each_share_has_its_own_dropout(spawned):
    first, second = (found["dropped"] for found in spawned[2])
    assert torch.equal(first, second)
    assert not torch.equal(first[:32], first[32:])


def test_bad_input_on_any_rank_ends_in_one_short_message(spawned):
    finished, _, found = spawned
    assert [rank["complaint"] for rank in found] == ["Only the first rank saw this."] * 2
    assert finished.returncode == 1
    assert finished.stderr.endswith("\nerror: The second rank met bad input.\n")
    assert finished.stderr.count("bad input") == 1
    assert "Traceback" not in finished.stderr


def test_each_process_needs_its_own_gpu(monkeypatch):
    monkeypatch.setattr("labelwarp.research.training.devices.select_device", torch.device)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(LabelwarpError, match=r"processes is 3, .* Set it to 2 or less"):
        launch.start_workers(["unused"], 3, "cuda")


@pytest.mark.skipif(sys.platform == "win32", reason="needs sessions")
def test_a_worker_ends_when_its_launcher_is_killed():
    worker = "import sys; from labelwarp.research.training import launch; print(flush=True); "
    worker += "launch._exit_with(int(sys.argv[1]))"
    launcher = "import os, subprocess, sys; "
    launcher += (
        "subprocess.run([sys.executable, '-c', sys.argv[1], str(os.getpid())], start_new_session=True)"
    )
    with subprocess.Popen([sys.executable, "-c", launcher, worker], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.3)
        (child,) = psutil.Process(process.pid).children()
        assert child.status() != psutil.STATUS_ZOMBIE
        process.kill()
        process.communicate(timeout=30)  # the worker holds the pipe for as long as it lives


if __name__ == "__main__":
    with launch.joined("cpu", "the tests"):
        work(Path(sys.argv[1]))
