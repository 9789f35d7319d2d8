"""What can be known about CUDA on a CPU."""

import time
from unittest.mock import Mock, call

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from labelwarp import LabelwarpError
from labelwarp.files import read_json
from labelwarp.research.data import store
from labelwarp.research.export import speed
from labelwarp.research.training.devices import dedicate_process, select_device
from labelwarp.research.training.loop import make_optimiser, take_step
from labelwarp.research.training.objective import Anchors

META = torch.device("meta")
# The kernels behind the list in the documentation of `torch.use_deterministic_algorithms`. Of NLLLoss,
# only that for images lacks a deterministic form.
NONDETERMINISTIC = {
    *(f"upsample_{mode}_backward" for mode in ("linear1d", "bilinear2d", "bicubic2d", "trilinear3d")),
    *(f"_upsample_{mode}_aa_backward" for mode in ("bilinear2d", "bicubic2d")),
    *(f"reflection_pad{axes}d_backward" for axes in (1, 2, 3)),
    *(
        f"{name}{axes}d_backward"
        for name in ("_adaptive_avg_pool", "adaptive_max_pool", "fractional_max_pool")
        for axes in (2, 3)
    ),
    *("avg_pool3d_backward", "max_unpool2d", "max_unpool3d", "nll_loss2d_forward", "_ctc_loss_backward"),
    *("grid_sampler_2d_backward", "grid_sampler_3d_backward", "_embedding_bag_backward"),
    *("put", "put_", "histc", "bincount", "median"),
}


class Faults(TorchDispatchMode):
    """Notes the operators that mix devices or have no deterministic form. Reading a meta value raises."""

    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.overloadpacket.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if name in NONDETERMINISTIC or len({tensor.device for tensor in tensors if tensor.ndim}) > 1:
            self.found.add(name)
        return operator(*args, **(kwargs or {}))


def test_faults_are_noticed():
    maps = torch.ones(1, 1, 4, 4, device=META, requires_grad=True)
    with Faults() as faults:
        functional.adaptive_avg_pool2d(maps, 2).sum().backward()
        maps[torch.tensor([0, 0])]
    assert faults.found == {"_adaptive_avg_pool2d_backward", "index"}


def test_a_step_stays_on_its_device_reads_no_value_and_can_be_deterministic(prepare, taxonomy, case):
    run = prepare(case, META, {"warp.steps": 2})
    objective, model = run.objective, run.objective.model
    # Without `add_warp`, which reads values to settle the solver. Step 0 sets the anchors.
    objective.anchors = Anchors(np.arange(20), np.arange(20))
    objective.warp = model.insert_warp(taxonomy, 20, run.settings.warp)
    optimiser = make_optimiser(model, run.settings.finetune)
    with Faults() as faults:
        assert take_step(objective, optimiser, 0, (0,)).is_meta
    assert faults.found == set()
    assert all(parameter.grad.is_meta for parameter in model.parameters())


def test_a_process_dedicated_to_cuda_is_deterministic(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("os.environ", environment := {})
    try:
        device = select_device("auto")
        assert (device.type, environment) == ("cuda", {})
        assert not torch.are_deterministic_algorithms_enabled()
        dedicate_process(device)
        assert torch.are_deterministic_algorithms_enabled()
        assert environment == {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(("free", "streams"), [(2 * 1920, True), (2 * 1920 + 2, False)])
def test_images_stream_unless_they_fit_half_of_the_free_memory(monkeypatch, free, streams):
    images, rows = np.random.default_rng(0).integers(1, 256, (10, 8, 8, 3), np.uint8), np.array([7, 2, 7])
    expected, room = images[rows], store._room
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 10**9))
    monkeypatch.setattr(store, "_room", lambda _: room(torch.device("cuda")))
    stored = store.ImageStore(Mock(images=images), torch.device("cpu"))
    np.testing.assert_array_equal(stored[rows], expected)
    images[:] = 0  # which a resident copy does not see
    assert bool(stored[rows].any()) != streams


def test_timing_on_cuda_binds_input_and_output_there_and_waits_for_the_result(monkeypatch):
    session = Mock(**{"get_providers.return_value": ["CUDAExecutionProvider"]})
    session.get_outputs.return_value = [output := Mock()]
    monkeypatch.setattr(speed, "OrtValue", Mock(ortvalue_from_numpy=lambda _, device: f"images on {device}"))
    speed.runner(session, np.zeros(1))()
    assert session.io_binding.return_value.mock_calls == [
        call.bind_ortvalue_input("images", "images on cuda"),
        call.bind_output(output.name, "cuda"),
        call.synchronize_outputs(),
    ]
    session.run_with_iobinding.assert_called_once_with(session.io_binding.return_value)


def test_the_gpu_check_fails_without_one(root, monkeypatch):
    monkeypatch.syspath_prepend(root)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    from checks import gpu

    with pytest.raises(LabelwarpError, match="no CUDA device, so nothing was tested"):
        gpu.main([])


def test_the_gpu_check_records_a_step_that_fails_or_runs_out_of_time(root, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(root)
    from checks import gpu

    (tmp_path / "given.json").write_text("[1]")
    steps = gpu.Steps(tmp_path / "gpu.json", {"steps": {}}, time.monotonic() + 100)
    assert steps.run("sound", "json.tool", "given.json", "made.json", folder=tmp_path, made="made.json")
    assert not steps.run("broken", "json.tool", "missing.json", folder=tmp_path)
    steps.deadline = time.monotonic()
    assert not steps.run("late", "json.tool", "given.json", folder=tmp_path)
    sound, broken, late = read_json(steps.file)["steps"].values()
    assert sound["made"] == [1]
    assert "missing.json" in "".join(broken["output"])
    assert (late["output"], steps.failed) == (["The time ran out."], ["broken", "late"])
