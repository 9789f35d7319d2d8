"""The check before a file is written: ONNX Runtime must answer as the fitted model does."""

import numpy as np

from labelwarp.errors import LabelwarpError
from labelwarp.model_file.graph import Model, attach
from labelwarp.model_file.metadata import describe_encoder
from labelwarp.model_file.nodes import rows_model
from labelwarp.model_file.runtime import open_session

_TOLERANCE = 2e-3  # of a probability: a low temperature magnifies rounding


def head_graph(model: Model) -> bytes:
    """From an encoder's `features` on."""
    graph = rows_model("features", "features", len(model.head.centre))
    describe_encoder(graph)
    return attach(graph, model).SerializeToString()


def check_head(model: Model, features: np.ndarray) -> None:
    """Run the head's graph alone on an encoder's `features` (n, d), which is quick enough for hundreds."""
    found, familiarity, decisions = open_session(head_graph(model), "cpu").run(
        ["probabilities", "familiarity", "decision"], {"features": features}
    )
    scaled = (features * model.scales).astype(np.float32)
    error = max(
        np.abs(found - model.head.probabilities(scaled)).max(),
        np.abs(familiarity - model.head.familiarity(scaled)).max(),
    )
    masses = model.rule.masses(found)
    on_the_edge = (np.abs(masses[:, :-1] - model.rule.threshold) < 1e-5).any(axis=1)
    if (
        not error <= _TOLERANCE
        or ((decisions != model.rule.decide(masses, familiarity)) & ~on_the_edge).any()
    ):
        raise LabelwarpError(
            f"ONNX Runtime does not answer as the fitted model does (probabilities differ by {error:.1e}). "
            "No model was written. Try another version of ONNX Runtime."
        )
