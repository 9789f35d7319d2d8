"""Joining an encoder, a head and the decision rule into one ONNX model, and checking the result."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from labelwarp.errors import LabelwarpError
from labelwarp.heads.base import Head
from labelwarp.heads.salience import Salience
from labelwarp.model_file import metadata
from labelwarp.model_file.deciding import write_decision
from labelwarp.model_file.metadata import DETAILS
from labelwarp.model_file.nodes import Part, rows_model
from labelwarp.model_file.runtime import open_session
from labelwarp.taxonomy import Taxonomy
from labelwarp.validation.decision import DecisionRule

_TOLERANCE = 2e-3  # of a probability: a large logit scale magnifies rounding


@dataclass(frozen=True, eq=False)
class Model:
    """All that follows the encoder."""

    head: Head
    rule: DecisionRule
    taxonomy: Taxonomy | None
    nodes: tuple[str | None, ...]
    """Each class's place in the taxonomy, if it has one."""
    scales: np.ndarray | float = 1.0
    """(d,): the head takes the encoder's features, and then any details, times these."""
    about: Mapping[str, Any] = field(default_factory=dict)
    """What the fit found, for the metadata."""


def add_details(encoder: onnx.ModelProto, salience: Salience) -> onnx.ModelProto:
    """Give an encoder with patches the output `details`, in place. A head reads them after the features."""
    salience.write(Part(encoder.graph, "details"), "patches", DETAILS)
    width = len(salience.centre) + len(salience.places)
    encoder.graph.output.append(helper.make_tensor_value_info(DETAILS, TensorProto.FLOAT, ["N", width]))
    return encoder


def attach(encoder: onnx.ModelProto, model: Model) -> onnx.ModelProto:
    """Turn `encoder` into the classifier, in place. The head of a classifier is replaced."""
    graph, head = encoder.graph, model.head
    features, *details = (deepcopy(each) for each in graph.output if each.name in ("features", DETAILS))
    batch, part = features.type.tensor_type.shape.dim[0], Part(graph)
    part.remove()
    part.part("warp").remove()
    given = part.apply("Concat", "features", DETAILS, axis=1) if details else "features"
    scaled = part.apply("Mul", given, part.constant("scales", model.scales))
    logits, in_distribution = head.write(part, scaled)
    part.apply("Softmax", logits, output="probabilities", axis=1)
    part.apply("Identity", in_distribution, output="familiarity")
    write_decision(part, model.rule)

    def port(name: str, kind: int, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, [batch.dim_param or None, *shape])

    del graph.output[:]
    graph.output.extend([port("probabilities", TensorProto.FLOAT, len(model.rule.classes)), features])
    graph.output.extend([port("familiarity", TensorProto.FLOAT), port("decision", TensorProto.INT64)])
    graph.output.extend([port("decision_probability", TensorProto.FLOAT), *details])
    metadata.describe_classifier(encoder, model.rule, model.about)
    metadata.write_taxonomy(encoder, model.taxonomy, model.nodes)
    for key, content in head.metadata().items():
        metadata.set_property(encoder, f"labelwarp.{key}", content)
    return encoder


def head_graph(model: Model, width: int) -> bytes:
    """The model without an encoder: its input is `features` (N, width)."""
    graph = rows_model("features", "features", width)
    metadata.describe_encoder(graph)
    return attach(graph, model).SerializeToString()


def check_head(model: Model, features: np.ndarray) -> None:
    """Refuse a graph that does not answer an encoder's `features` (n, d) as the fitted model does."""
    found, in_distribution, decisions = open_session(head_graph(model, features.shape[1]), "cpu").run(
        ["probabilities", "familiarity", "decision"], {"features": features}
    )
    scaled = (features * model.scales).astype(np.float32)
    error = max(
        np.abs(found - model.head.probabilities(scaled)).max(),
        np.abs(in_distribution - model.head.in_distribution(scaled)).max(),
    )
    masses = model.rule.masses(found)
    on_the_edge = (np.abs(masses[:, :-1] - model.rule.threshold) < 1e-5).any(axis=1)
    if (
        not error <= _TOLERANCE
        or ((decisions != model.rule.decide(masses, in_distribution)) & ~on_the_edge).any()
    ):
        raise LabelwarpError(
            f"ONNX Runtime does not answer as the fitted model does (probabilities differ by {error:.1e}). "
            "No model was written. Try another version of ONNX Runtime."
        )
