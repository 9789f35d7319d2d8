"""ONNX Runtime sessions that run where they were asked to."""

import ctypes
import io
import logging
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path

import onnxruntime

from labelwarp.errors import LabelwarpError, choose

log = logging.getLogger(__name__)

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_MAY_USE_CUDA = {"auto": True, "cpu": False, "cuda": True}
_ERRORS_ONLY = 3


class UnreadableModelError(LabelwarpError):
    """The bytes are not a model that this ONNX Runtime can run."""


def open_session(
    model: Path | bytes, device: str = "auto", *, spin: bool = True, threads: int = 0
) -> onnxruntime.InferenceSession:
    """Open a model on `cpu`, on `cuda`, or with `auto` on CUDA where that works.

    Sessions that take turns should not `spin`: one's idle threads would hold the cores that the other needs.
    With no number of `threads`, each call uses every core.
    """
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = _ERRORS_ONLY, threads
    options.add_session_config_entry("session.force_spinning_stop", "0" if spin else "1")
    # The GPU build of ONNX Runtime lists CUDA on machines without a GPU too.
    may_use_cuda = choose(_MAY_USE_CUDA, device, "device") and _CUDA in onnxruntime.get_available_providers()
    if not (may_use_cuda and has_nvidia_driver()):
        if device == "cuda":
            raise LabelwarpError(
                "CUDA was asked for, but this machine has no NVIDIA GPU that ONNX Runtime can use. "
                "Use the device 'cpu', or install the driver and onnxruntime-gpu."
            )
        return _load(model, [_CPU], options)

    # CUDA has no product of uint8 and int8 matrices, so it would hand nearly all the work back to the CPU.
    if b"MatMulInteger" in (model.read_bytes() if isinstance(model, Path) else model):
        if device == "cuda":
            raise LabelwarpError(
                "CUDA cannot run this int8 file. Use the device 'cpu', or fit with --precision float32."
            )
        return _load(model, [_CPU], options)

    with redirect_stdout(io.StringIO()) as complaints:  # It prints a paragraph for each missing library.
        onnxruntime.preload_dlls()
    if missing := re.search(r"Failed to load ([^/\\:\s]+):", complaints.getvalue()):
        session, cause = _load(model, [_CPU], options), f"{missing[1]} is not installed"
    else:
        try:
            session, cause = _load(model, [_CUDA, _CPU], options), "are its CUDA and cuDNN installed?"
        except UnreadableModelError as error:
            session, cause = _load(model, [_CPU], options), str(error.__cause__)
    # When CUDA's libraries are missing, ONNX Runtime carries on with the CPU by itself.
    if provider_of(session) != _CUDA:
        if device == "cuda":
            raise LabelwarpError(
                f"ONNX Runtime could not start CUDA ({cause}). Mend that, or use the device 'cpu'."
            )
        log.warning("ONNX Runtime could not start CUDA (%s); running on the CPU.", cause)
    return session


def starts_cuda() -> bool:
    """Whether ONNX Runtime can use this machine's GPU. It says why not, if it has a build for one."""
    from onnx import TensorProto, helper

    rows, same = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "probe", [rows], [same])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])
    return provider_of(open_session(model.SerializeToString())) == _CUDA


def provider_of(session: onnxruntime.InferenceSession) -> str:
    """The execution provider that really runs the session."""
    return str(session.get_providers()[0])


def _load(
    model: Path | bytes, providers: list[str], options: onnxruntime.SessionOptions
) -> onnxruntime.InferenceSession:
    # TensorFloat-32 rounds products to ten bits, so a GPU would disagree with the CPU.
    settings = [{"use_tf32": "0"} if provider == _CUDA else {} for provider in providers]
    try:
        return onnxruntime.InferenceSession(model, options, providers, settings, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        name = str(model) if isinstance(model, Path) else "the model"
        raise UnreadableModelError(f"ONNX Runtime cannot load {name}: {error}") from error


def has_nvidia_driver() -> bool:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return bool(driver.cuInit(0) == 0)
