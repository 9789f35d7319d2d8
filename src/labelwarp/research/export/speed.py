"""How fast ONNX Runtime runs the encoder, with and without its warp."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnxruntime import InferenceSession, OrtValue

from labelwarp.model_file.runtime import open_session, provider_of
from labelwarp.research.export.encoder import without_warp
from labelwarp.timing import alternate

BATCHES = (1, 64)
_SECONDS_EACH = 1.5


def runner(session: InferenceSession, images: np.ndarray) -> Callable[[], None]:
    """One call, with input and output bound to the session's device, so that no copy is timed."""
    device = "cuda" if provider_of(session) == "CUDAExecutionProvider" else "cpu"
    binding = session.io_binding()
    binding.bind_ortvalue_input("images", OrtValue.ortvalue_from_numpy(images, device))
    binding.bind_output(session.get_outputs()[0].name, device)

    def run() -> None:
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()

    return run


def time_encoder(encoder: onnx.ModelProto, device: str) -> dict[str, Any]:
    models = {"encoder": encoder, "without_warp": without_warp(encoder)}
    sessions = {
        name: open_session(model.SerializeToString(), device, spin=False) for name, model in models.items()
    }
    shape = sessions["encoder"].get_inputs()[0].shape[1:]
    batches = {}
    for batch in BATCHES:
        images = np.random.default_rng(0).integers(0, 256, (batch, *shape), np.uint8)
        runners = {name: runner(session, images) for name, session in sessions.items()}
        trial = alternate(runners, repeats=1, warmup=1)["encoder"].median_ms
        times = alternate(runners, repeats=int(np.clip(1000 * _SECONDS_EACH / trial, 3, 300)), warmup=1)
        batches[str(batch)] = {name: timed._asdict() for name, timed in times.items()}
    return {"provider": provider_of(sessions["encoder"]), "batches": batches}
