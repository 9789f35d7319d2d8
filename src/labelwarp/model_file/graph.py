"""Joining an encoder and a head into one ONNX model, and taking that model apart again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from labelwarp.errors import LabelwarpError
from labelwarp.fitting.decision import Rule
from labelwarp.fitting.head import Head
from labelwarp.fitting.vectors import SHORTEST
from labelwarp.model_file import metadata, warp_graph
from labelwarp.model_file.nodes import Part
from labelwarp.model_file.warp_graph import CENTRED, WARPED, WarpGraph
from labelwarp.taxonomy import Taxonomy

PREFIX = "labelwarp.head/"
_COUNTS_KEY = "labelwarp.counts"


@dataclass(frozen=True, eq=False)
class Model:
    """All that follows the encoder."""

    head: Head
    rule: Rule
    taxonomy: Taxonomy | None
    nodes: tuple[str | None, ...]
    """Each class's place in the taxonomy, if it has one."""
    scales: np.ndarray | float = 1.0
    """(d,): the head takes the encoder's features times these."""
    about: Mapping[str, Any] = field(default_factory=dict)
    """What the fit found, for the metadata."""


def attach(encoder: onnx.ModelProto, model: Model) -> onnx.ModelProto:
    """Turn `encoder` into the classifier, in place. The head of a classifier is replaced."""
    graph, head = encoder.graph, model.head
    features = onnx.ValueInfoProto()
    features.CopyFrom(next(output for output in graph.output if output.name == "features"))
    batch, width = features.type.tensor_type.shape.dim
    if width.dim_value not in (0, len(head.centre)):
        raise LabelwarpError(
            f"The encoder gives {width.dim_value} features; the head takes {len(head.centre)}."
        )
    warp = WarpGraph.of(head.metric, len(head.centre))
    for prefix in (PREFIX, warp_graph.PREFIX):
        Part(graph, prefix).remove()

    part = _Rows(graph)
    scaled = part.apply(
        "Mul", "features", part.constant("scales", np.broadcast_to(model.scales, head.centre.shape))
    )
    centre, means = part.constant("centre", head.centre), part.constant("means", head.means)
    part.apply("Sub", scaled, centre, output=CENTRED)
    warp.append_to(graph)
    part.apply("Softmax", _logits(part, head, scaled, means), output="probabilities", axis=1)
    cosines = part.apply("Gemm", part.unit(scaled), part.unit(part.apply("Add", means, centre)), transB=1)
    part.apply("ReduceMax", cosines, part.columns, output="familiarity", keepdims=0)
    _decide(part, model.rule)

    def port(name: str, kind: int, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, [batch.dim_param or None, *shape])

    del graph.output[:]
    graph.output.extend([port("probabilities", TensorProto.FLOAT, len(head.means)), features])
    graph.output.extend([port("familiarity", TensorProto.FLOAT), port("decision", TensorProto.INT64)])
    graph.output.append(port("decision_probability", TensorProto.FLOAT))
    metadata.describe_classifier(encoder, model.rule, model.about)
    metadata.write_taxonomy(encoder, model.taxonomy, model.nodes)
    metadata.set_property(encoder, _COUNTS_KEY, head.counts.astype(float).round(3).tolist())
    return encoder


def read_model(classifier: onnx.ModelProto) -> Model:
    """What `attach` was given, without what the fit said of itself."""
    part, properties = Part(classifier.graph, PREFIX), metadata.properties_of(classifier)
    centre = part.read("centre")
    head = Head(
        centre=centre,
        metric=WarpGraph.inside(classifier.graph, len(centre)),
        means=part.read("means"),
        counts=np.array(metadata.read_property(properties, _COUNTS_KEY)),
        flatness=float(part.read("flatness")),
        sharpness=float(part.read("sharpness")),
        linear=part.read("linear"),
        bias=part.read("bias"),
        log_prior=part.read("log_prior"),
        added=part.read("added") > 0 if part.has("added") else np.zeros(len(part.read("bias")), bool),
    )
    rule = metadata.rule_of(metadata.read_description(properties, "The classifier"))
    return Model(head, rule, *metadata.read_taxonomy(properties), part.read("scales"))


class _Rows(Part):
    def __init__(self, graph: onnx.GraphProto) -> None:
        super().__init__(graph, PREFIX)
        self.shortest, self.columns = (
            self.constant("shortest", SHORTEST),
            self.constant("columns", [1], np.int64),
        )

    def unit(self, rows: str) -> str:
        return self.apply(
            "Div", rows, self.apply("Max", self.apply("ReduceL2", rows, self.columns), self.shortest)
        )


def _logits(part: _Rows, head: Head, scaled: str, means: str) -> str:
    """As `Head.logits`."""
    apply, flatness = part.apply, part.constant("flatness", head.flatness)
    squared = apply("Add", apply("ReduceSum", apply("Mul", WARPED, CENTRED), part.columns), flatness)
    lengths = apply(
        "Mul",
        apply("Sqrt", apply("Max", squared, part.shortest)),
        part.constant("lengths", head.mean_lengths),
    )
    cosines = apply("Div", apply("Gemm", WARPED, means, flatness, transB=1), lengths)
    looks = apply("Mul", cosines, part.constant("sharpness", head.sharpness))
    looks = apply("Add", looks, part.constant("log_prior", head.log_prior))
    linear = apply(
        "Gemm", scaled, part.constant("linear", head.linear), part.constant("bias", head.bias), transB=1
    )
    logits = apply("Add", looks, linear)
    if head.added.all() or not head.added.any():
        return logits
    fitted = part.constant("fitted", np.flatnonzero(~head.added), np.int64)
    totals = [
        apply("ReduceLogSumExp", apply("Gather", each, fitted, axis=1), part.columns)
        for each in (logits, looks)
    ]
    return apply("Add", logits, apply("Mul", apply("Sub", *totals), part.constant("added", head.added)))


def _decide(part: _Rows, rule: Rule) -> None:
    """As `Rule.decide`. A group's probability is a difference of running sums, so no matrix is stored."""
    apply, masses = part.apply, "probabilities"
    if rule.groups:
        members = part.constant("members", np.concatenate([[0], *rule.groups.values()]), np.int64)
        ends = np.cumsum([0, *map(len, rule.groups.values())])
        listed = apply("Cast", apply("Gather", masses, members, axis=1), to=TensorProto.DOUBLE)
        running = apply("CumSum", listed, part.constant("axis", 1, np.int64))
        after, before = (
            apply("Gather", running, part.constant(name, places, np.int64), axis=1)
            for name, places in (("ends", ends[1:]), ("starts", ends[:-1]))
        )
        masses = apply(
            "Concat", masses, apply("Cast", apply("Sub", after, before), to=TensorProto.FLOAT), axis=1
        )
    masses = apply(
        "Pad", masses, part.constant("one_more", [0, 0, 0, 1], np.int64), part.constant("certain", 1.0)
    )
    merits = apply(
        "Sub",
        apply("Mul", masses, part.constant("is_class", rule.ranks == 0)),
        part.constant("ranks", rule.ranks),
    )
    reached = apply("GreaterOrEqual", masses, part.constant("threshold", rule.threshold))
    best = apply("Where", reached, merits, part.constant("never", -len(rule.answers)))
    decision = apply("ArgMax", best, axis=1, keepdims=0)
    if rule.unlike_below is not None:
        unlike = apply("Less", "familiarity", part.constant("unlike_below", rule.unlike_below))
        decision = apply("Where", unlike, part.constant("unknown", len(rule.answers) - 1, np.int64), decision)
    apply("Identity", decision, output="decision")
    chosen = apply("GatherElements", masses, apply("Unsqueeze", decision, part.columns), axis=1)
    apply("Squeeze", chosen, part.columns, output="decision_probability")
