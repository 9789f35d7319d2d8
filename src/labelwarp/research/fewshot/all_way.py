"""One classifier over all classes at once, common and rare: what `classifier.onnx` does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg, sparse

from labelwarp.heads.data import TrainingData
from labelwarp.model_file.graph import Model
from labelwarp.research.evaluation.nearest_mean import Labelled, nearest_class_mean
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.metrics import hierarchical_metrics, violation_rates
from labelwarp.validation.assessment import decision_rule
from labelwarp.validation.selection import fit_head

# The linear probe's ridge, as a share of the features' mean squared length.
_PROBE_RIDGE = 0.1


def fit_classifier(gallery: Labelled, classes: Sequence[str], taxonomy: Taxonomy | None, seed: int) -> Model:
    """The main job's classifier, over those of `classes` that have a gallery image.

    Every arm's has the symmetric warp, so that arms differ in their features and their taxonomy alone.
    """
    present, labels = np.unique(gallery.labels, return_inverse=True)
    names = tuple(classes[label] for label in present)
    tree = taxonomy or Taxonomy.flat(names)
    known = Classes(names, tuple(tree.match(names)), tree)
    evidence = TrainingData(gallery.features, labels, known, np.zeros((0, len(names)), bool))
    fitted = fit_head(evidence, "symmetric", seed=seed, compare=False)
    return Model(fitted.head, decision_rule(fitted), tree, known.nodes)


def all_way_metrics(
    classifier: Model, gallery: Labelled, held_out: Labelled, rare: np.ndarray, taxonomy: Taxonomy
) -> tuple[dict[str, Any], dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The metrics, and by class size which images the classifier and plain nearest class mean got right."""
    present, labels = np.unique(gallery.labels, return_inverse=True)
    truth = np.searchsorted(present, held_out.labels)
    scores = classifier.head.logits(held_out.features)
    right = 100.0 * (scores.argmax(axis=1) == truth)
    nearest = nearest_class_mean(gallery.features, labels, held_out.features).argmax(axis=1)
    plainly_right = 100.0 * (nearest == truth)
    hierarchy = hierarchical_metrics(taxonomy, taxonomy.match(classifier.rule.classes), scores, truth)
    groups = {"accuracy": np.ones_like(rare), "common": ~rare, "rare": rare}
    masks = {name: mask for name, mask in groups.items() if mask.sum() > 1}  # enough for an interval

    def means(answers: np.ndarray) -> dict[str, float]:
        return {name: round(float(answers[mask].mean()), 2) for name, mask in masks.items()}

    def samples(answers: np.ndarray) -> dict[str, np.ndarray]:
        return {f"all_way.{name}": answers[mask] for name, mask in masks.items()}

    distances = {name: round(value, 3) for name, value in hierarchy.items()}
    metrics = {**means(right), "nearest_mean": means(plainly_right), **distances}
    return metrics, samples(right), samples(plainly_right)


def probe_violations(
    gallery: Labelled, queries: np.ndarray, classes: Sequence[str], taxonomy: Taxonomy
) -> dict[str, float]:
    """The paper's claim (section 2.1): a linear classifier that ignores the relations still obeys them.

    Each node gets a ridge regression to +1 on its images and −1 on all others.
    """
    present, labels = np.unique(gallery.labels, return_inverse=True)
    nodes = taxonomy.match([classes[label] for label in present])
    in_use = taxonomy.restricted_to(nodes)
    targets = np.full((len(nodes), len(in_use.nodes)), -1.0)
    for row, node in enumerate(nodes):
        targets[row, [in_use.index(name) for name in (node, *in_use.ancestors(node))]] = 1.0

    centre = gallery.features.mean(axis=0, dtype=np.float64)
    features = gallery.features - centre
    members = sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))  # (n, classes)
    offset = targets.T @ members.mean(axis=0)
    wide = features.shape[1] > len(features)  # solve in the smaller of the two spaces
    gram = features @ features.T if wide else features.T @ features
    gram[np.diag_indices_from(gram)] += _PROBE_RIDGE * np.trace(gram) / len(features) + 1e-9
    if wide:
        of_classes = features.T @ linalg.solve(gram, members.toarray(), assume_a="pos")
    else:
        of_classes = linalg.solve(gram, (members.T @ features).T, assume_a="pos")
    weights = of_classes @ (targets - offset)
    rates = violation_rates(in_use, (queries - centre) @ weights + offset)
    return {name: round(rate, 3) for name, rate in rates.items()}
