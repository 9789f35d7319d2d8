"""The joint warps of Ma and Zhang (2022), from which the layer descends. Exact, and for small problems.

Both come down to one problem:

    minimise ‖v‖² + Σ_g [max_i ⟨row_gi, v⟩]₊²    subject to ⟨normal, v⟩ = 1.

With a variable τ_g ≥ ⟨row_gi, v⟩ for each maximum, it asks for the shortest (v, τ) of a polyhedral cone
on a hyperplane. That is the projection of the hyperplane's normal onto the cone, rescaled, and the
projection is the residual of a non-negative least-squares problem (Moreau's decomposition).
"""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import optimize, sparse
from torch import Tensor

from labelwarp.errors import LabelwarpError
from labelwarp.warp.layer import MOST_DENSE_NODES, MOST_STEPS, WarpLayer

if TYPE_CHECKING:
    from labelwarp.taxonomy import Relations, Taxonomy

__all__ = ["RankOneWarp", "full_warp", "rank_one_warp"]

MOST_CONE_ENTRIES = 100_000_000
TOLERANCE = 1e-11
FEWEST_NEW_FACES = 200

Floats = NDArray[np.float64]


class RankOneWarp(NamedTuple):
    """The warp of row x and class y is the outer product of `features[x]` and `class_matrix[:, y]`."""

    features: Tensor  # r, (batch, d)
    class_matrix: Tensor  # S, (m, m), with 1/d on its diagonal
    objectives: tuple[float, ...]  # equation 10 at S = I/d, and after each round


@torch.no_grad()
def full_warp(h: Tensor, label: int | str, anchors: Tensor, taxonomy: "Taxonomy", delta: float) -> Tensor:
    """Solve the full warp of one example and one class exactly (equations 6 to 8).

    Args:
        h: (d,), the example's features.
        label: The class, as a node's name or its index in `taxonomy.nodes`.
        anchors: (n, d), the features on which the relations' violations are measured.
        taxonomy: The classes and their relations.
        delta: δ, a positive number. The smaller it is, the stronger the warp.

    Returns:
        (d, nodes): the V that minimises δ‖V‖² + R(V)² subject to ⟨V, h e_yᵀ⟩ = 1.

    Example:
        >>> import torch
        >>> from labelwarp import Taxonomy
        >>> pets = Taxonomy([("cat", "pet"), ("dog", "pet")])
        >>> full_warp(torch.randn(4), "cat", torch.randn(6, 4), pets, delta=5.0).shape
        torch.Size([4, 3])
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
    """Solve the rank-one warp (equations 10 and 11) by alternating over S and r (appendix B.1).

    The problem is the same for (r/α, αS), so S's diagonal is fixed at 1/d, where the paper searches it.

    Args:
        h: (batch, d), the examples' features.
        anchors: (n, d), the features on which the relations' violations are measured.
        taxonomy: The classes and their relations, with up to 1,000 nodes.
        delta: δ, a positive number. The smaller it is, the stronger the warp.
        rounds: The most alternations.
        tolerance: Stop once a round lowers the objective by less than this fraction.

    Returns:
        The warped `features` (batch, d), the `class_matrix` (nodes, nodes), and the `objectives` at the
        start and after each round.

    Example:
        >>> import torch
        >>> from labelwarp import Taxonomy
        >>> pets = Taxonomy([("cat", "pet"), ("dog", "pet")])
        >>> rank_one_warp(torch.randn(2, 4), torch.randn(6, 4), pets, delta=5.0).features.shape
        torch.Size([2, 4])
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


def hinge_cone(groups: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """Unit rows G such that G(v, τ) ≤ 0 says that each τ_g bounds its group's rows."""
    sizes = [group.shape[0] for group in groups]
    bounds = sparse.eye_array(len(groups), format="csr")[np.repeat(np.arange(len(groups)), sizes)]
    faces = sparse.hstack([sparse.vstack(groups), -bounds], format="csr")
    return sparse.csr_array(sparse.diags_array(1 / np.sqrt(faces.power(2).sum(axis=1))) @ faces)


def minimise_hinges(cone: sparse.csr_array, normal: Floats) -> Floats:
    """Solve the problem at the top of this file for v, given a cone from `hinge_cone`."""
    length = np.linalg.norm(normal)
    target = np.zeros(cone.shape[1])
    target[: len(normal)] = normal / length
    v = _project(target, cone)[: len(normal)]
    return v / (normal @ v)


def _project(target: Floats, cone: sparse.csr_array) -> Floats:
    """Project onto the cone. Few faces matter, so add the most violated until none is left."""
    point = target
    working = np.zeros(cone.shape[0], dtype=bool)
    while True:
        violations = np.where(working, 0, cone @ point)
        violated = np.flatnonzero(violations > TOLERANCE)
        if not len(violated):
            return point
        worst_first = violated[np.argsort(-violations[violated], kind="stable")]
        working[worst_first[: max(FEWEST_NEW_FACES, working.sum() // 2)]] = True
        faces = cone[working]
        touched = np.unique(faces.indices)
        dense = faces[:, touched].toarray().T
        multipliers, _ = optimize.nnls(dense, target[touched], maxiter=30 * dense.shape[1])
        point = target - faces.T @ multipliers
