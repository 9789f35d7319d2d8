"""How fast ONNX Runtime runs the encoder, with and without its warp."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import InferenceSession, OrtValue

from labelwarp.model_file.runtime import open_session, provider_of
from labelwarp.research.export.encoder import without_warp
from labelwarp.timing import alternate

LARGE_BATCH = 64
_MILLISECONDS_EACH = 1500


def runner(session: InferenceSession, images: np.ndarray) -> Callable[[], None]:
    """Make a call that runs the session. Its input and output stay on the device, so no copy is timed."""
    device = "cuda" if provider_of(session) == "CUDAExecutionProvider" else "cpu"
    binding = session.io_binding()
    binding.bind_ortvalue_input("images", OrtValue.ortvalue_from_numpy(images, device))
    binding.bind_output(session.get_outputs()[0].name, device)

    def run() -> None:
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()

    return run


def time_encoder(encoder: onnx.ModelProto, device: str) -> dict[str, Any]:
    return time_models(encoder.SerializeToString(), without_warp(encoder).SerializeToString(), device)


def time_models(warped: Path | bytes, unwarped: Path | bytes, device: str) -> dict[str, Any]:
    """Time both models on one image, then on 64, or on as many as a slow model does in about a second."""
    models = {"encoder": warped, "without_warp": unwarped}
    sessions = {name: open_session(model, device, spin=False) for name, model in models.items()}
    batches = {1: _time_batch(sessions, 1)}
    if (batch := min(LARGE_BATCH, int(_MILLISECONDS_EACH / batches[1]["encoder"]["median_ms"]))) > 1:
        batches[batch] = _time_batch(sessions, batch)
    return {"provider": provider_of(sessions["encoder"]), "batches": {str(n): batches[n] for n in batches}}


def _time_batch(sessions: dict[str, InferenceSession], batch: int) -> dict[str, Any]:
    shape = sessions["encoder"].get_inputs()[0].shape[1:]
    images = np.random.default_rng(0).integers(0, 256, (batch, *shape), np.uint8)
    runners = {name: runner(session, images) for name, session in sessions.items()}
    times = alternate(runners, repeats=2, warmup=1)
    if (repeats := min(300, int(_MILLISECONDS_EACH / times["encoder"].median_ms))) > 4:
        times = alternate(runners, repeats=repeats, warmup=1)
    return {name: timed._asdict() for name, timed in times.items()}
