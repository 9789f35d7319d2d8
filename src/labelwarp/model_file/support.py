"""Adding photos and classes to a finished model, with its metric and its weights frozen."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import onnx

from labelwarp.errors import LabelwarpError, listed, suggestion
from labelwarp.heads.base import Graph, Head
from labelwarp.heads.data import TrainingData
from labelwarp.heads.open_set import OpenSetHead, Spares
from labelwarp.heads.prototype.head import PrototypeHead
from labelwarp.heads.prototype.metric import CENTRED, WARPED, Metric
from labelwarp.model_file import metadata
from labelwarp.model_file.graph import Model, attach
from labelwarp.model_file.nodes import Part, rows_model
from labelwarp.model_file.runtime import open_session
from labelwarp.rows import class_means
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import choose_classes
from labelwarp.taxonomy.groups import back_off_groups
from labelwarp.validation.assessment import decision_rule
from labelwarp.validation.selection import fit_head

log = logging.getLogger(__name__)

TRAINED_TOGETHER = (
    "This classifier's classes were trained together, so one cannot be added. "
    "Use encoder.onnx, with every class in the support folder."
)


class Roster(NamedTuple):
    """A model's classes, each with its mean (classes, d) and how many images that is worth."""

    names: tuple[str, ...]
    nodes: tuple[str | None, ...]
    means: np.ndarray
    counts: np.ndarray

    def with_images(
        self, features: np.ndarray, labels: Sequence[str], taxonomy: Taxonomy | None, add: bool | None
    ) -> "Roster":
        """Append the new classes. A known one is joined if `add`, replaced if not, and refused if None."""
        given, numbers = np.unique(np.array(labels, object), return_inverse=True)
        names, nodes, rows = self._placed(given.tolist(), taxonomy)
        if add is None and (known := [repr(names[row]) for row in rows if row < len(self.names)]):
            raise LabelwarpError(
                f"The model already has {listed(known)}. Give --add to join these photos to what it knows, "
                "or --replace to keep only them (in Python, add=True or replace=True)."
            )
        new = len(names) - len(self.names)
        means, counts = np.pad(self.means, ((0, new), (0, 0))), np.pad(self.counts, (0, new))
        found, shots = class_means(features, numbers, len(given))
        counts[rows] = shots + bool(add) * counts[rows]
        means[rows] += (found - means[rows]) * (shots / counts[rows])[:, None]
        return Roster(names, nodes, means, counts)

    def _placed(
        self, given: list[str], taxonomy: Taxonomy | None
    ) -> tuple[tuple[str, ...], tuple[str | None, ...], list[int]]:
        names, nodes = list(self.names), list(self.nodes)
        rows: dict[int, str] = {}
        for name in given:
            node = None if taxonomy is None else taxonomy.find(name)
            if name in names:
                row = names.index(name)
            elif node is not None and node in nodes:
                row = nodes.index(node)
            else:
                row = len(names)
                names.append(name)
                nodes.append(node)
                if node is None and taxonomy is not None and taxonomy.implications:
                    hint = suggestion(name, taxonomy.nodes)
                    log.warning("%r names no single node, so it is added without the taxonomy.%s", name, hint)
            if rows.setdefault(row, name) != name:
                raise LabelwarpError(
                    f"The support classes {rows[row]!r} and {name!r} are one class. Merge them."
                )
        return tuple(names), tuple(nodes), list(rows)


class StoredWarp(Metric):
    """The warp of a model file, which ONNX Runtime computes. So any warp takes new classes without torch."""

    def __init__(self, graph: onnx.GraphProto, width: int) -> None:
        self._model = rows_model(CENTRED, WARPED, width)
        Part(self._model.graph, "warp").copy_from(graph)
        self._session = open_session(self._model.SerializeToString(), "cpu")

    def __call__(self, h: np.ndarray) -> np.ndarray:
        return self._session.run([WARPED], {CENTRED: h.astype(np.float32)})[0]

    def write(self, graph: Graph) -> None:
        assert isinstance(graph, Part)
        graph.copy_from(self._model.graph)


def read_head(classifier: onnx.ModelProto) -> PrototypeHead:
    """Read the prototype head back from its nodes."""
    part, properties = Part(classifier.graph), metadata.properties_of(classifier)
    if part.has("scales") and not (part.has("sharpness") and part.read("sharpness")):
        raise LabelwarpError(TRAINED_TOGETHER)
    centre, bias = part.read("centre"), part.read("bias")
    return PrototypeHead(
        centre=centre,
        metric=StoredWarp(classifier.graph, len(centre)),
        means=part.read("means"),
        counts=np.array(metadata.read_property(properties, "labelwarp.counts")),
        flatness=float(part.read("flatness")),
        logit_scale=float(part.read("sharpness")),
        linear=part.read("linear"),
        bias=bias,
        log_prior=part.read("log_prior"),
        added=part.read("added") > 0 if part.has("added") else np.zeros(len(bias), bool),
    )


def extend(
    classifier: onnx.ModelProto,
    features: np.ndarray,
    labels: Sequence[str],
    add: bool | None,
    about: Mapping[str, Any],
) -> onnx.ModelProto:
    """Add images with these `features` (n, d) and `labels` to the classifier, in place."""
    head, properties = read_head(classifier), metadata.properties_of(classifier)
    rule = metadata.rule_of(metadata.read_description(properties, "The classifier"))
    (taxonomy, nodes), scales = metadata.read_taxonomy(properties), Part(classifier.graph).read("scales")
    taxonomy = _with_new_paths(taxonomy, labels)
    if not head.means.any():
        raise LabelwarpError(
            "This classifier has seen no image to compare new ones with. Run `fit` with them."
        )
    centred = (features * scales - head.centre).astype(np.float32)
    roster = Roster(rule.classes, nodes, head.means, head.counts).with_images(centred, labels, taxonomy, add)
    new = (0, len(roster.names) - len(head.means))
    # A replaced class starts afresh, as a new one does: its text was weighed against its old mean.
    replaced = (roster.means[: len(head.means)] != head.means).any(axis=1) & (not add)
    head = replace(
        head,
        means=roster.means,
        counts=roster.counts,
        linear=np.pad(head.linear * ~replaced[:, None], (new, (0, 0))),
        bias=np.pad(head.bias * ~replaced, new),
        log_prior=np.pad(head.log_prior, new),
        added=np.pad(head.added | replaced, new, constant_values=True),
    )
    rule = replace(rule, classes=roster.names, groups=back_off_groups(taxonomy, roster.nodes))
    rule = replace(
        rule, catches={name: least for name, least in rule.catches.items() if name in rule.answers}
    )
    whole = _with_stored_spares(head, Part(classifier.graph), rule.ood_threshold)
    return attach(classifier, Model(whole, rule, taxonomy, roster.nodes, scales, about))


def _with_stored_spares(head: PrototypeHead, part: Part, threshold: float | None) -> Head:
    if not part.has("reaches"):
        return head
    spares = Spares(*map(part.read, ("spare_centre", "spare_means", "reaches")))
    return OpenSetHead(
        log_prior=head.log_prior, closed=head, spares=spares, unlike_below=threshold, exempt=head.added
    )


def fit_on(
    encoder: onnx.ModelProto, features: np.ndarray, labels: Sequence[str], about: Mapping[str, Any]
) -> onnx.ModelProto:
    """Fit a head on an encoder that has none, with the support classes as the only ones."""
    classes = choose_classes(labels, None)
    fitted = fit_head(TrainingData.of(features, labels, classes), "symmetric", compare=False)
    return attach(
        encoder, Model(fitted.head, decision_rule(fitted), None, (None,) * len(classes), about=about)
    )


def _with_new_paths(taxonomy: Taxonomy | None, labels: Sequence[str]) -> Taxonomy | None:
    """Put each new class in a known node's folder, such as Fruit/Apple/Jonagold, below that node."""
    for label in sorted(set(labels)):
        above, _, name = label.rpartition("/")
        if (
            taxonomy is not None
            and not (taxonomy.find(label) or taxonomy.find(name))
            and (parent := taxonomy.find(above))
        ):
            taxonomy = taxonomy.with_leaves({name: parent})
    return taxonomy
