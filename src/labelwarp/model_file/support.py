"""Adding photos and classes to a finished model, with its metric and its weights frozen."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import onnx

from labelwarp.errors import LabelwarpError, listed, suggestion
from labelwarp.fitting.assessment import decision_rule
from labelwarp.fitting.choice import fit_head
from labelwarp.fitting.evidence import Evidence
from labelwarp.fitting.vectors import class_means
from labelwarp.model_file.graph import Model, attach, read_model
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import choose_classes
from labelwarp.taxonomy.groups import back_off_groups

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


def extend(
    classifier: onnx.ModelProto,
    features: np.ndarray,
    labels: Sequence[str],
    add: bool | None,
    about: Mapping[str, Any],
) -> onnx.ModelProto:
    model = read_model(classifier)
    head, taxonomy = model.head, _with_new_paths(model.taxonomy, labels)
    if not head.sharpness:
        raise LabelwarpError(TRAINED_TOGETHER)
    if not head.means.any():
        raise LabelwarpError(
            "This classifier has seen no image to compare new ones with. Run `fit` with them."
        )
    centred = (features * model.scales - head.centre).astype(np.float32)
    roster = Roster(model.rule.classes, model.nodes, head.means, head.counts).with_images(
        centred, labels, taxonomy, add
    )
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
    rule = replace(model.rule, classes=roster.names, groups=back_off_groups(taxonomy, roster.nodes))
    return attach(classifier, Model(head, rule, taxonomy, roster.nodes, model.scales, about))


def fit_on(
    encoder: onnx.ModelProto, features: np.ndarray, labels: Sequence[str], about: Mapping[str, Any]
) -> onnx.ModelProto:
    """The support classes are the only ones."""
    classes = choose_classes(labels, None)
    fitted = fit_head(Evidence.of(features, labels, classes), "symmetric", compare=False)
    return attach(
        encoder, Model(fitted.head, decision_rule(fitted), None, (None,) * len(classes), about=about)
    )


def _with_new_paths(taxonomy: Taxonomy | None, labels: Sequence[str]) -> Taxonomy | None:
    """A new class in the folder of a known node, such as Fruit/Apple/Jonagold, goes below that node."""
    for label in sorted(set(labels)):
        above, _, name = label.rpartition("/")
        if (
            taxonomy is not None
            and not (taxonomy.find(label) or taxonomy.find(name))
            and (parent := taxonomy.find(above))
        ):
            stored = taxonomy.to_dict()
            stored["implications"].append([len(stored["nodes"]), taxonomy.index(parent)])
            stored["nodes"].append(name)
            taxonomy = Taxonomy.from_dict(stored)
    return taxonomy
