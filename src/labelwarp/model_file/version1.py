"""Adding classes to a file of format version 1, whose head stays as it was built.

Its score is cos(W(h − c), W(p − c)) + b/√k. The prototype p of a class with k images is its mean, which +T
moves towards its common relatives if the class is rare.
"""

from collections.abc import Sequence

import numpy as np
import onnx

from labelwarp.errors import LabelwarpError
from labelwarp.model_file import metadata
from labelwarp.model_file.nodes import Part
from labelwarp.model_file.support import TRAINED_TOGETHER, Roster
from labelwarp.rows import COMMON, unit
from labelwarp.taxonomy import Taxonomy, TaxonomyPrior
from labelwarp.taxonomy.groups import back_off_groups

_KEY = "labelwarp.prototypes"


def extend(
    classifier: onnx.ModelProto, features: np.ndarray, labels: Sequence[str], add: bool | None
) -> onnx.ModelProto:
    part, properties = Part(classifier.graph), metadata.properties_of(classifier)
    if part.has("weight"):
        raise LabelwarpError(TRAINED_TOGETHER)
    description, stored = (
        metadata.read_description(properties, "The classifier"),
        metadata.read_property(properties, _KEY),
    )
    (taxonomy, nodes), settings = metadata.read_taxonomy(properties), stored["settings"]
    roster = Roster(tuple(description["classes"]), nodes, part.read("means"), np.array(stored["shots"]))
    roster = roster.with_images(features, labels, taxonomy, add)

    prototypes, moved = _prototypes(
        roster._replace(means=roster.means - part.read("centre")), taxonomy, settings["strength"]
    )
    correction = np.where(moved, settings["correction_with_prior"], settings["correction"])
    part.replace("means", roster.means)
    part.replace("directions", unit(prototypes @ part.read("whitening")))
    part.replace("offsets", correction / np.sqrt(roster.counts))
    classifier.graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(roster.names)

    changed = {"classes": roster.names, "groups": back_off_groups(taxonomy, roster.nodes)}
    metadata.set_property(classifier, metadata.DESCRIPTION_KEY, description | changed)
    metadata.set_property(classifier, _KEY, stored | {"shots": roster.counts.tolist()})
    metadata.write_taxonomy(classifier, taxonomy, roster.nodes)
    return classifier


def _prototypes(roster: Roster, taxonomy: Taxonomy | None, strength: float) -> tuple[np.ndarray, np.ndarray]:
    """(classes, d), and (classes,) bool: those that the common classes say something about."""
    prototypes, moved = roster.means.copy(), np.zeros(len(roster.means), bool)
    placed = {row: node for row, node in enumerate(roster.nodes) if node is not None}
    known = {node: roster.means[row] for row, node in placed.items() if roster.counts[row] >= COMMON}
    rare = {row: node for row, node in placed.items() if node not in known}
    if taxonomy is not None and known and rare:
        prior, rows, nodes = (
            TaxonomyPrior(taxonomy, known, strength=strength),
            list(rare),
            list(rare.values()),
        )
        prototypes[rows] = prior.prototypes(nodes, roster.means[rows], roster.counts[rows])
        moved[rows] = np.isfinite(prior.posterior(nodes)[1])
    return prototypes, moved
