"""What a run records beyond its accuracy: what its warp learned and does, and its worst mistakes."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import stats
from scipy.spatial import distance
from torch import Tensor

from labelwarp.research.networks.warping import Warping
from labelwarp.research.results import Exhibits, WarpEffect
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.metrics import class_distances

_MOST_COMPARED_NODES = 1000
_MISTAKES = 12


class LearnedClasses(NamedTuple):
    nodes: list[str]  # the classes and their ancestors
    vectors: np.ndarray  # S_y/a in row y, (nodes, nodes); it starts as the identity
    correlation: float | None  # Spearman's, of the classes' distances in S and in the tree


def learned_classes(warping: Warping, taxonomy: Taxonomy, classes: Sequence[str]) -> LearnedClasses | None:
    """Read S, unless it has too many nodes to compare."""
    nodes = taxonomy.match(classes)
    in_use = taxonomy.restricted_to(nodes)
    if len(in_use.nodes) > _MOST_COMPARED_NODES:
        return None
    vectors = warping.layer.dim * warping.layer.class_matrix().detach().T.double().cpu().numpy()
    apart = distance.pdist(vectors[[in_use.index(node) for node in nodes]])
    in_tree = distance.squareform(class_distances(taxonomy, nodes))
    varies = np.ptp(apart) > 0 and np.ptp(in_tree) > 0  # neither does at S = aI, or with flat classes
    correlation = round(float(stats.spearmanr(apart, in_tree).statistic), 3) if varies else None
    return LearnedClasses(list(in_use.nodes), vectors, correlation)


def warp_effect(warping: Warping, features: Tensor, taxonomy: Taxonomy, classes: Sequence[str]) -> WarpEffect:
    """Measure how much the warp changes the backbone's `features` (n, dim), and how S has moved."""
    effect: WarpEffect = {"feature_change": warping.feature_change(features)}
    if learned := learned_classes(warping, taxonomy, classes):
        start = np.eye(len(learned.nodes))
        effect["s_moved"] = round(float(np.linalg.norm(learned.vectors - start) / np.linalg.norm(start)), 4)
        effect["tree_correlation"] = learned.correlation
    return effect


def as_png(pixels: np.ndarray) -> str:
    """uint8 (height, width, 3) -> a PNG file in base64."""
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def of_predictions(
    images: np.ndarray,
    rows: np.ndarray,
    truth: np.ndarray,
    probabilities: np.ndarray,
    classes: Sequence[str],
    taxonomy: Taxonomy,
) -> Exhibits:
    """Count each class's hits, and pick the worst mistakes: the furthest in the tree, then the surest.

    `truth` (n,) indexes `classes`.
    """
    nodes = taxonomy.match(classes)
    predicted, sureness = probabilities.argmax(axis=1), probabilities.max(axis=1)
    distances = class_distances(taxonomy, nodes)[truth, predicted]
    worst = [index for index in np.lexsort((-sureness, -distances))[:_MISTAKES] if distances[index]]
    right, sizes = (
        np.bincount(labels, minlength=len(classes)) for labels in (truth[predicted == truth], truth)
    )
    return {
        "classes": [
            {"name": name, "node": node, "images": int(size), "right": int(count)}
            for name, node, size, count in zip(classes, nodes, sizes, right, strict=True)
        ],
        "mistakes": [
            {
                "image": as_png(images[rows[index]]),
                "truth": classes[truth[index]],
                "predicted": classes[predicted[index]],
                "probability": round(float(sureness[index]), 3),
                "distance": int(distances[index]),
            }
            for index in worst
        ],
    }
