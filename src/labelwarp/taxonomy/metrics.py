"""How bad a classifier's mistakes are, and how often its scores break the taxonomy's logic."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labelwarp.errors import LabelwarpError
from labelwarp.taxonomy.graph import Taxonomy
from labelwarp.taxonomy.groups import classes_below

_VALUES_AT_ONCE = 2_000_000


def class_distances(taxonomy: Taxonomy, nodes: Sequence[str]) -> NDArray[np.int64]:
    """Measure how far apart classes are: the height of their lowest common ancestor.

    Args:
        taxonomy: The graph. Classes with no common ancestor meet one level above its highest root.
        nodes: The c classes.

    Returns:
        An array (c, c), with 0 from a class to itself.

    Example:
        >>> class_distances(Taxonomy([("dog", "pet"), ("cat", "pet")]), ["dog", "cat"]).tolist()
        [[0, 1], [1, 0]]
    """
    below = classes_below(taxonomy, nodes)
    distances = np.full((len(nodes), len(nodes)), max(map(taxonomy.height, taxonomy.roots)) + 1, np.int64)
    for ancestor in sorted(below, key=taxonomy.height, reverse=True):
        distances[np.ix_(below[ancestor], below[ancestor])] = taxonomy.height(ancestor)
    np.fill_diagonal(distances, 0)
    return distances


def hierarchical_metrics(
    taxonomy: Taxonomy, nodes: Sequence[str], scores: ArrayLike, labels: ArrayLike
) -> dict[str, float]:
    """Measure how bad a classifier's mistakes are, by their distance in the taxonomy.

    Args:
        taxonomy: The graph.
        nodes: The c classes.
        scores: Each image's score for each class, (n, c).
        labels: The true columns (n,).

    Returns:
        `mistake_severity`, the mean distance of the wrong predictions (0 without any), and `distance_at_k`,
        that of the k best. `precision` and `recall`, in per cent, compare the predicted and the true class
        together with their ancestors; a root above everything does not count.

    Example:
        >>> pets = Taxonomy([("dog", "pet"), ("cat", "pet")])
        >>> hierarchical_metrics(pets, ["dog", "cat"], [[0.2, 0.8]], [0])["mistake_severity"]
        1.0
    """
    values, truth = _matrix(scores, len(nodes), "scores"), np.asarray(labels)
    if truth.shape != (len(values),) or not np.isin(truth, np.arange(len(nodes))).all():
        raise LabelwarpError(f"labels must be {len(values)} column numbers from 0 to {len(nodes) - 1}.")
    truth = truth.astype(np.int64)
    parts = np.array_split(values, 1 + values.size // _VALUES_AT_ONCE)
    best = np.vstack([np.argsort(-part, axis=1, kind="stable")[:, :5].copy() for part in parts])
    above = [{name, *taxonomy.ancestors(name)} for name in nodes]
    apart = max(map(taxonomy.height, taxonomy.roots)) + 1

    def distance(a: int, b: int) -> int:
        return 0 if a == b else min(map(taxonomy.height, above[a] & above[b]), default=apart)

    distances = np.array([[distance(a, b) for b in row] for a, row in zip(truth, best, strict=True)])
    predicted = best[:, 0]
    wrong = predicted != truth

    roots = taxonomy.roots
    free = set(roots if len(roots) == 1 else ())
    lineages = [{name} | (lineage - free) for name, lineage in zip(nodes, above, strict=True)]
    sizes = np.array([len(lineage) for lineage in lineages])
    shared = sum(len(lineages[a] & lineages[b]) for a, b in zip(predicted, truth, strict=True))
    return {
        "mistake_severity": float(distances[wrong, 0].mean()) if wrong.any() else 0.0,
        "distance_at_1": float(distances[:, 0].mean()),
        "distance_at_5": float(distances.mean()),
        "precision": float(100 * shared / sizes[predicted].sum()),
        "recall": float(100 * shared / sizes[truth].sum()),
    }


def violation_rates(taxonomy: Taxonomy, node_scores: ArrayLike) -> dict[str, float]:
    """Measure how often scores f break the taxonomy's relations.

    Args:
        taxonomy: The graph, with m nodes.
        node_scores: Each image's score f for each node, (n, m).

    Returns:
        The per cent of (image, relation) pairs that are violated: `implications` where f(child) > f(parent)
        (equation 1), and `exclusions` where f(a) + f(b) > 0 (equation 2). It is 0 without such relations.

    Example:
        >>> violation_rates(Taxonomy([("dog", "pet")]), [[1, 0], [0, 1]])["implications"]
        50.0
    """
    relations = taxonomy.relations()
    scores = _matrix(node_scores, relations.node_count, "node_scores")
    (children, parents), (first, second) = relations.implications.T, relations.exclusion_pairs.T
    rows = max(1, _VALUES_AT_ONCE // max(relations.node_count, len(children), len(first)))
    implications = exclusions = 0
    for f in np.split(scores, range(rows, len(scores), rows)):
        implications += int((f[:, children] > f[:, parents]).sum())
        exclusions += int((f[:, first] > -f[:, second]).sum())
        for group in relations.exclusion_groups:
            inside = f[:, group.exclusive]
            exclusions += (_positive_sums(inside, inside) - int((inside > 0).sum())) // 2
            if len(group.overlapping):
                exclusions += _positive_sums(inside, f[:, group.overlapping])
    return {
        "implications": 100 * implications / max(1, len(scores) * len(children)),
        "exclusions": 100 * exclusions / max(1, len(scores) * relations.exclusion_count),
    }


def _positive_sums(a: np.ndarray, b: np.ndarray) -> int:
    """How many (row, i, j) have a[row, i] + b[row, j] > 0, from one sort of a and −b together."""
    from_b = np.argsort(np.concatenate([a, -b], axis=1), axis=1, kind="stable") >= a.shape[1]
    return int(from_b.cumsum(axis=1)[~from_b].sum())


def _matrix(values: ArrayLike, columns: int, what: str) -> np.ndarray:
    matrix = np.asarray(values)
    if matrix.ndim != 2 or matrix.shape[1] != columns or not len(matrix):
        raise LabelwarpError(f"{what} has shape {matrix.shape}, and (n, {columns}) with n > 0 is expected.")
    if np.isnan(matrix).any():
        raise LabelwarpError(f"{what} holds NaN. Check the model that produced them.")
    return matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)
