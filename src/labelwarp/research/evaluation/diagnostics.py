"""What a run records of its trained model: how it was trained, and what its warp learned and does."""

from collections.abc import Sequence

import numpy as np
from scipy import stats
from scipy.spatial import distance
from torch import Tensor

from labelwarp.research.networks.warping import Warping
from labelwarp.research.results import SharedProtocol, WarpEffect
from labelwarp.research.training.weights import Weights
from labelwarp.taxonomy import Taxonomy
from labelwarp.taxonomy.metrics import class_distances


def shared_protocol(tuned: Weights, taxonomy: Taxonomy) -> SharedProtocol:
    warp = tuned.description.get("warp", {})
    return {
        "taxonomy": {"nodes": len(taxonomy.nodes), "implications": len(taxonomy.implications)},
        "delta": warp.get("delta"),
        "solver_steps": warp.get("steps"),
        "compiled": tuned.description["compiled"],
        "bfloat16": tuned.description.get("bfloat16", False),
        "backbone_moved": tuned.description.get("backbone_moved", 0.0),
    }


MOST_COMPARED_NODES = 1000


def class_vectors(warping: Warping) -> np.ndarray:
    """S_y/a in row y, (nodes, nodes). It starts as the identity."""
    layer = warping.layer
    return layer.dim * layer.class_matrix().detach().T.double().cpu().numpy()


def tree_correlation(vectors: np.ndarray, taxonomy: Taxonomy, nodes: Sequence[str]) -> float | None:
    """Return the rank correlation of the nodes' distances in `vectors` (nodes, any) and in the tree."""
    apart, in_tree = distance.pdist(vectors), distance.squareform(class_distances(taxonomy, nodes))
    varies = np.ptp(apart) > 0 and np.ptp(in_tree) > 0  # neither does at S = aI, or with flat classes
    return round(float(stats.spearmanr(apart, in_tree).statistic), 3) if varies else None


def warp_effect(warping: Warping, features: Tensor, taxonomy: Taxonomy, classes: Sequence[str]) -> WarpEffect:
    """Measure how much the warp changes the backbone's `features` (n, dim), and how S has moved."""
    effect: WarpEffect = {"feature_change": warping.feature_change(features)}
    nodes = taxonomy.match(classes)
    in_use = taxonomy.restricted_to(nodes)
    if len(in_use.nodes) <= MOST_COMPARED_NODES:
        vectors, start = class_vectors(warping), np.eye(len(in_use.nodes))
        effect["s_moved"] = round(float(np.linalg.norm(vectors - start) / np.linalg.norm(start)), 4)
        of_classes = vectors[[in_use.index(node) for node in nodes]]
        effect["tree_correlation"] = tree_correlation(of_classes, taxonomy, nodes)
    return effect
