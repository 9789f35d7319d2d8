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
from labelwarp.heads.normality import ANOMALY, DISTANCE, EVIDENCE, PatchBank
from labelwarp.heads.salience import Salience
from labelwarp.model_file import metadata
from labelwarp.model_file.deciding import write_decision, write_labels
from labelwarp.model_file.metadata import DETAILS
from labelwarp.model_file.nodes import Part, rows_model
from labelwarp.model_file.runtime import open_session
from labelwarp.taxonomy import Taxonomy
from labelwarp.validation.counting import Confusion
from labelwarp.validation.decision import DecisionRule, LabelRule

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
    confusion: list[Confusion] | None = None


def add_patches(
    encoder: onnx.ModelProto, salience: Salience | None, bank: PatchBank | None, step: float, side: int
) -> None:
    """Give an encoder what a head reads after its features, and the map (N, side, side) of what it found."""
    graph, evidence, part = encoder.graph, None, Part(encoder.graph, "details")
    if salience:
        evidence = salience.write(part, "patches", DETAILS)
        graph.output.append(_port(DETAILS, "N", len(salience.centre) + len(salience.places)))
    if bank:
        evidence = bank.write(Part(graph, "bank"), ("patches", "last_patches"), step)
        graph.output.append(_port(DISTANCE, "N", 1))
    if evidence:
        part.apply("Reshape", evidence, part.constant("grid", [-1, side, side], np.int64), output=EVIDENCE)
        graph.output.append(_port(EVIDENCE, "N", side, side))


def attach(encoder: onnx.ModelProto, model: Model) -> onnx.ModelProto:
    """Turn `encoder` into the classifier, in place. The head of a classifier is replaced."""
    graph, head = encoder.graph, model.head
    ports, part = {each.name: deepcopy(each) for each in graph.output}, Part(graph)
    batch = ports["features"].type.tensor_type.shape.dim[0].dim_param or None
    part.remove()
    part.part("warp").remove()
    read = [name for name in ("features", DETAILS, DISTANCE) if name in ports]
    given = part.apply("Concat", *read, axis=1) if read[1:] else "features"
    scaled = part.apply("Mul", given, part.constant("scales", model.scales))
    logits, in_distribution = head.write(part, scaled)
    part.apply("Identity", head.write_probabilities(part, logits), output="probabilities")
    part.apply("Identity", in_distribution, output="familiarity")
    del graph.output[:]
    graph.output.extend([_port("probabilities", batch, len(model.rule.classes)), ports["features"]])
    graph.output.append(_port("familiarity", batch))
    if isinstance(model.rule, LabelRule):
        write_labels(part, model.rule)
        graph.output.append(_port("labels", batch, len(model.rule.classes), kind=TensorProto.BOOL))
    else:
        write_decision(part, model.rule)
        graph.output.extend(
            [_port("decision", batch, kind=TensorProto.INT64), _port("decision_probability", batch)]
        )
    graph.output.extend(ports[name] for name in (DETAILS, EVIDENCE) if name in ports)
    graph.output.extend([_port(ANOMALY, batch)] * (model.rule.normal is not None))
    metadata.set_property(encoder, metadata.CONFUSION_KEY, model.confusion)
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
        ["probabilities", "familiarity", "labels" if isinstance(model.rule, LabelRule) else "decision"],
        {"features": features},
    )
    scaled = (features * model.scales).astype(np.float32)
    error = max(
        np.abs(found - model.head.probabilities(scaled)).max(),
        np.abs(in_distribution - model.head.in_distribution(scaled)).max(),
    )
    masses = model.rule.masses(found)
    thresholds = [model.rule.threshold, *model.rule.catches.values()]
    on_the_edge = np.any([np.abs(masses[:, :-1] - each) < 1e-5 for each in thresholds], axis=(0, 2))
    if (
        not error <= _TOLERANCE
        or (decisions != model.rule.decide(masses, in_distribution))[~on_the_edge].any()
    ):
        raise LabelwarpError(
            f"ONNX Runtime does not answer as the fitted model does (probabilities differ by {error:.1e}). "
            "No model was written. Try another version of ONNX Runtime."
        )


def _port(name: str, *shape: int | str | None, kind: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, shape)
