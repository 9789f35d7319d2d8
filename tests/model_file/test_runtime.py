import pytest
import torch

from labelwarp.errors import LabelwarpError
from labelwarp.model_file import runtime
from labelwarp.model_file.quantising import quantise
from labelwarp.model_file.runtime import open_session, provider_of
from labelwarp.model_file.tracing import trace

without_gpu = pytest.mark.skipif(runtime.has_nvidia_driver(), reason="this machine has a GPU")


def test_a_cpu_session_can_be_told_not_to_spin(encoder_file):
    session = open_session(encoder_file, "cpu", spin=False)
    assert provider_of(session) == "CPUExecutionProvider"
    assert session.get_session_options().get_session_config_entry("session.force_spinning_stop") == "1"


@without_gpu
def test_auto_is_quiet_without_a_gpu(encoder_file, capfd, caplog):
    assert provider_of(open_session(encoder_file)) == "CPUExecutionProvider"
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


@without_gpu
def test_cuda_without_a_gpu_is_an_error(encoder_file):
    with pytest.raises(LabelwarpError, match="no NVIDIA GPU"):
        open_session(encoder_file, "cuda")


def test_a_silent_fall_back_to_the_cpu_is_caught(encoder_file, monkeypatch, caplog):
    on_cpu = open_session(encoder_file, "cpu")
    monkeypatch.setattr(runtime, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(runtime.onnxruntime, "preload_dlls", lambda: print("a library is missing"))
    monkeypatch.setattr(runtime.onnxruntime, "InferenceSession", lambda *arguments, **options: on_cpu)
    with pytest.raises(LabelwarpError, match="could not start CUDA"):
        open_session(encoder_file, "cuda")
    assert open_session(encoder_file, "auto") is on_cpu
    assert "running on the CPU" in caplog.text


def test_missing_libraries_cost_one_line_and_cuda_is_not_tried(encoder_file, monkeypatch, caplog, capfd):
    monkeypatch.setattr(runtime, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(runtime.onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    complaint = "Failed to load cublas64_12.dll: Could not find module\nPlease follow the instructions."
    monkeypatch.setattr(runtime.onnxruntime, "preload_dlls", lambda: print(complaint))
    assert provider_of(open_session(encoder_file)) == "CPUExecutionProvider"
    assert capfd.readouterr() == ("", "")
    assert ["cublas64_12.dll is not installed" in message for message in caplog.messages] == [True]


def test_an_int8_file_stays_off_cuda(monkeypatch):
    quantise(model := trace(torch.nn.Linear(256, 256, bias=False), torch.zeros(2, 3, 256), "x", ["y"]))
    monkeypatch.setattr(runtime, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(runtime.onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(runtime.onnxruntime, "preload_dlls", None)
    assert provider_of(open_session(model.SerializeToString())) == "CPUExecutionProvider"
    with pytest.raises(LabelwarpError, match="--precision float32"):
        open_session(model.SerializeToString(), "cuda")


def test_an_unknown_device_lists_the_choices(encoder_file):
    with pytest.raises(LabelwarpError, match="auto, cpu, cuda"):
        open_session(encoder_file, "gpu")
