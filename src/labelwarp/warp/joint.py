"""The joint warps of Ma and Zhang (2022), from which the layer descends. Exact, and for small problems."""

import math
from numbers import Integral, Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from labelwarp.errors import LabelwarpError
from labelwarp.warp.joint_cone import hinge_cone, minimise_hinges
from labelwarp.warp.layer import MOST_DENSE_NODES, MOST_STEPS, WarpLayer

if TYPE_CHECKING:
    from labelwarp.taxonomy import Relations, Taxonomy

__all__ = ["RankOneWarp", "full_warp", "rank_one_warp"]

MOST_CONE_ENTRIES = 100_000_000


class RankOneWarp(NamedTuple):
    """The warp of row x and class y is the outer product of `features[x]` and `class_matrix[:, y]`."""

    features: Tensor  # r, (batch, d)
    class_matrix: Tensor  # S, (m, m), with 1/d on its diagonal
    objectives: tuple[float, ...]  # equation 10 at S = I/d, and after each round


@torch.no_grad()
def full_warp(h: Tensor, label: int | str, anchors: Tensor, taxonomy: "Taxonomy", delta: float) -> Tensor:
    """The V that minimises δ‖V‖² + R(V)² subject to ⟨V, h e_yᵀ⟩ = 1 (equations 6 to 8).

    h (d,), anchors (n, d) -> V (d, m). `label` is a node's name, or its index in `taxonomy.nodes`.
    """
    if h.ndim != 1:
        raise LabelwarpError(f"The full warp takes one example of shape (dim,), not {tuple(h.shape)}.")
    _check_problem(h[None], anchors, delta)
    relations = taxonomy.relations()
    nodes, count = relations.node_count, len(anchors)
    column = taxonomy.index(label) if isinstance(label, str) else label
    if not isinstance(column, Integral) or not 0 <= column < nodes:
        raise LabelwarpError(f"The label must be a node's name or an index below {nodes}, not {label!r}.")

    # V has no part outside the span of h and the anchors, so solve in a basis of that.
    stacked = torch.cat([h[None].cpu().double(), anchors.cpu().double()])
    basis, coordinates = np.linalg.qr(stacked.numpy().T)
    _check_size(relations, variables=len(coordinates) * nodes + 2 * count, copies=count)
    kinds = _relation_rows(relations)
    scaled_anchors = coordinates.T[1:] / math.sqrt(count * delta)
    cone = hinge_cone([sparse.kron(anchor[None], rows, "csr") for anchor in scaled_anchors for rows in kinds])
    solution = minimise_hinges(cone, np.kron(coordinates[:, 0], np.arange(nodes) == column))
    return _like(torch.from_numpy(basis @ solution.reshape(-1, nodes)), h)


@torch.no_grad()
def rank_one_warp(
    h: Tensor,
    anchors: Tensor,
    taxonomy: "Taxonomy",
    delta: float,
    *,
    rounds: int = 10,
    tolerance: float = 1e-6,
) -> RankOneWarp:
    """Equations 10 and 11 for h (batch, d) and anchors (n, d), by alternating over S and r (appendix B.1).

    It stops after `rounds`, or when a round lowers the objective by less than the fraction `tolerance`.
    The problem is the same for (r/α, αS), so S's diagonal is fixed at 1/d where the paper searches it.
    """
    _check_problem(h, anchors, delta)
    if not isinstance(rounds, Integral) or rounds < 1:
        raise LabelwarpError(f"rounds must be a whole number of at least 1, not {rounds!r}.")
    relations = taxonomy.relations()
    if relations.node_count > MOST_DENSE_NODES:
        raise LabelwarpError(
            f"The rank-one warp takes up to {MOST_DENSE_NODES:,} nodes, not {relations.node_count:,}. "
            "Restrict the taxonomy to the classes in use."
        )
    _check_size(relations, variables=relations.node_count + 4, copies=2)
    kinds = _relation_rows(relations)
    layer = WarpLayer(taxonomy, h.shape[1], delta, MOST_STEPS, compact=False).to(h.device, torch.float64)
    layer.set_anchors(anchors)

    features = layer(h)
    objectives = [_objective(layer, features)]
    for _ in range(rounds):
        layer.set_class_matrix(_best_class_matrix(kinds, *_weights(layer, features)))
        features = layer(h)
        objectives.append(_objective(layer, features))
        if objectives[-1] >= (1 - tolerance) * objectives[-2]:
            break
    return RankOneWarp(_like(features, h), _like(layer.class_matrix(), h), tuple(objectives))


def _weights(layer: WarpLayer, features: Tensor) -> tuple[float, float, float]:
    """What multiplies ‖S‖², c₊ and c₋ in equation 10: δΣ‖r‖², Σ‖[Kr]₊‖²/n and Σ‖[Kr]₋‖²/n."""
    margins = features @ layer.anchors.T
    above, below = (float(side.relu().square().mean(dim=1).sum()) for side in (margins, -margins))
    return layer.delta * float(features.square().sum()), above, below


def _objective(layer: WarpLayer, features: Tensor) -> float:
    ridge, above, below = _weights(layer, features)
    positive, negative = layer.classes(torch.float64).tolist()
    return float(layer.class_matrix().square().sum()) * (ridge + above * positive + below * negative)


def _best_class_matrix(kinds: list[sparse.csr_array], ridge: float, above: float, below: float) -> Tensor:
    """The S with a unit diagonal that minimises equation 10 for fixed r. Its columns are independent."""
    scales = math.sqrt(above / ridge), -math.sqrt(below / ridge)
    cone = hinge_cone([scale * rows for scale in scales for rows in kinds])
    columns = [minimise_hinges(cone, unit) for unit in np.eye(kinds[0].shape[1])]
    return torch.from_numpy(np.stack(columns, axis=1))


def _relation_rows(relations: "Relations") -> list[sparse.csr_array]:
    """The maps from node scores to f(child) − f(parent) of implications, and f(p) + f(q) of exclusions."""
    node = sparse.eye_array(relations.node_count, format="csr")
    child, parent = relations.implications.T
    left, right = relations.all_exclusions().T
    return [node[child] - node[parent], node[left] + node[right]]


def _like(result: Tensor, h: Tensor) -> Tensor:
    return result.to(h.device, torch.promote_types(h.dtype, torch.float32))


def _check_problem(h: Tensor, anchors: Tensor, delta: float) -> None:
    if h.ndim != 2 or anchors.ndim != 2 or h.shape[1] != anchors.shape[1] or not (len(h) and len(anchors)):
        raise LabelwarpError(
            "Features and anchors must be rows of one width, at least one of each, "
            f"not {tuple(h.shape)} and {tuple(anchors.shape)}."
        )
    if not (h.isfinite().all() and anchors.isfinite().all()):
        raise LabelwarpError("Features and anchors must not contain NaN or infinity.")
    if not h.any(dim=1).all():
        raise LabelwarpError("A row of zeros cannot meet the warp's constraint. Leave it out.")
    if not isinstance(delta, Real) or not 0 < delta < math.inf:
        raise LabelwarpError(f"The warp's delta must be a positive, finite number, not {delta!r}.")


def _check_size(relations: "Relations", variables: int, copies: int) -> None:
    inequalities = copies * (len(relations.implications) + relations.exclusion_count)
    if variables * inequalities > MOST_CONE_ENTRIES:
        raise LabelwarpError(
            f"This joint warp has {variables:,} variables and {inequalities:,} inequalities, and their "
            f"product may be up to {MOST_CONE_ENTRIES:,}. Use a smaller problem, or WarpLayer."
        )
