"""The one problem behind both joint warps, solved exactly:

    minimise ‖v‖² + Σ_g [max_i ⟨row_gi, v⟩]₊²    subject to ⟨normal, v⟩ = 1.

With a variable τ_g ≥ ⟨row_gi, v⟩ for each maximum, it asks for the shortest (v, τ) of a polyhedral cone
on a hyperplane. That is the projection of the hyperplane's normal onto the cone, rescaled, and the
projection is the residual of a non-negative least-squares problem (Moreau's decomposition).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

Floats = NDArray[np.float64]

TOLERANCE = 1e-11
FEWEST_NEW_FACES = 200


def hinge_cone(groups: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """Unit rows G such that G(v, τ) ≤ 0 says that each τ_g bounds its group's rows."""
    sizes = [group.shape[0] for group in groups]
    bounds = sparse.eye_array(len(groups), format="csr")[np.repeat(np.arange(len(groups)), sizes)]
    faces = sparse.hstack([sparse.vstack(groups), -bounds], format="csr")
    return sparse.csr_array(sparse.diags_array(1 / np.sqrt(faces.power(2).sum(axis=1))) @ faces)


def minimise_hinges(cone: sparse.csr_array, normal: Floats) -> Floats:
    """v, of the size of `normal`, for a cone from `hinge_cone`."""
    length = np.linalg.norm(normal)
    target = np.zeros(cone.shape[1])
    target[: len(normal)] = normal / length
    v = _project(target, cone)[: len(normal)]
    return v / (normal @ v)


def _project(target: Floats, cone: sparse.csr_array) -> Floats:
    """Few faces matter, and they touch few coordinates: add the most violated until none is left."""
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
