"""The joint warps against a conic solver on the paper's equations, written out relation by relation."""

import cvxpy as cp
import numpy as np
import pytest
import torch

from labelwarp.errors import LabelwarpError
from labelwarp.taxonomy import Taxonomy
from labelwarp.warp import WarpLayer
from labelwarp.warp.joint import full_warp, rank_one_warp

TAXONOMIES = {
    "two parents": Taxonomy(
        [
            ("cat", "mammal"),
            ("whale", "mammal"),
            ("whale", "swimmer"),
            ("cod", "swimmer"),
            ("eel", "swimmer"),
        ],
        exclusions=[("cat", "cod")],
    ),
    "no implications": Taxonomy([], nodes=["a", "b", "c"], exclusions=[("a", "b"), ("b", "c")]),
    "no exclusions": Taxonomy([("a", "b"), ("b", "c")]),
}
every_taxonomy = pytest.mark.parametrize("taxonomy", TAXONOMIES.values(), ids=TAXONOMIES)
ANIMALS = TAXONOMIES["two parents"]


def problem(rows=2, anchors=5, dim=4):
    generator = torch.Generator().manual_seed(0)
    return (
        torch.randn(count, dim, generator=generator, dtype=torch.float64) + 0.3 for count in (rows, anchors)
    )


def equation_8(warp, anchors, taxonomy):
    scores = anchors.numpy() @ warp
    of = {node: scores[:, number] for number, node in enumerate(taxonomy.nodes)}
    exclusions = [of[left] + of[right] for left, right in taxonomy.exclusions]
    implications = [of[child] - of[parent] for child, parent in taxonomy.implications]
    worst = [cp.pos(cp.max(cp.vstack(terms), axis=0)) for terms in (exclusions, implications) if terms]
    return sum(cp.sum(cp.square(violations)) for violations in worst) / len(anchors)


def equation_10(features, matrix, anchors, taxonomy, delta):
    warps = [cp.outer(row, matrix[:, y]) for row in features for y in range(len(taxonomy.nodes))]
    return sum(delta * cp.sum_squares(warp) + equation_8(warp, anchors, taxonomy) for warp in warps)


def minimise(objective, constraint, variable):
    program = cp.Problem(cp.Minimize(objective), [constraint])
    program.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
    return variable.value


def assert_near(found, expected, tolerance=1e-5):
    assert np.linalg.norm(found.numpy() - expected) < tolerance * np.linalg.norm(expected)


@every_taxonomy
@pytest.mark.parametrize(("count", "dim", "delta"), [(8, 3, 1.0), (3, 7, 0.05), (12, 5, 0.001)])
def test_the_full_warp_solves_equations_6_to_8(taxonomy, count, dim, delta):
    (h,), anchors = problem(1, count, dim)
    for y, name in enumerate(taxonomy.nodes[:3]):
        warp = cp.Variable((dim, len(taxonomy.nodes)))
        objective = cp.sum_squares(warp) + equation_8(warp, anchors, taxonomy) / delta
        expected = minimise(objective, h.numpy() @ warp[:, y] == 1, warp)
        assert_near(full_warp(h, y, anchors, taxonomy, delta), expected)
        assert_near(full_warp(h, name, anchors, taxonomy, delta), expected)


def test_without_relations_nothing_is_warped():
    h, anchors = problem()
    taxonomy = Taxonomy([], nodes=["only"])
    plain = h / h.square().sum(dim=1, keepdim=True)
    torch.testing.assert_close(full_warp(h[0], 0, anchors, taxonomy, 1.0)[:, 0], plain[0])
    torch.testing.assert_close(rank_one_warp(h, anchors, taxonomy, 1.0).features, 4 * plain)


@every_taxonomy
@pytest.mark.parametrize("delta", [2.0, 0.05])
def test_each_block_of_a_round_is_optimal(taxonomy, delta):
    h, anchors = problem()
    layer = WarpLayer(taxonomy, dim=4, delta=delta, steps=50).double()
    layer.set_anchors(anchors)
    start = layer(h).detach().numpy()
    result = rank_one_warp(h, anchors, taxonomy, delta, rounds=1)

    matrix = cp.Variable(result.class_matrix.shape)
    objective = equation_10(start, matrix, anchors, taxonomy, delta)
    assert_near(result.class_matrix, minimise(objective, cp.diag(matrix) == 1 / 4, matrix))

    features = cp.Variable(h.shape)
    objective = equation_10(list(features), result.class_matrix.numpy(), anchors, taxonomy, delta)
    constraint = cp.sum(cp.multiply(features, h.numpy()), axis=1) / 4 == 1
    assert_near(result.features, minimise(objective, constraint, features))
    assert result.objectives[-1] == pytest.approx(objective.value, rel=1e-7)


def test_rounds_descend_to_a_point_that_neither_block_improves():
    h, anchors = problem()
    result = rank_one_warp(h, anchors, ANIMALS, 0.5, rounds=200, tolerance=1e-13)
    assert 2 < len(result.objectives) < 200
    assert (np.diff(result.objectives) < 1e-12).all()

    matrix = cp.Variable(result.class_matrix.shape)
    objective = equation_10(result.features.numpy(), matrix, anchors, ANIMALS, 0.5)
    assert_near(result.class_matrix, minimise(objective, cp.diag(matrix) == 1 / 4, matrix))


def test_the_class_matrix_initialises_a_layer():
    h, anchors = (part.float().requires_grad_() for part in problem())
    result = rank_one_warp(h, anchors, ANIMALS, 0.5)
    layer = WarpLayer(ANIMALS, dim=4, delta=0.5)
    layer.set_anchors(anchors)
    layer.set_class_matrix(result.class_matrix)
    torch.testing.assert_close(layer(h), result.features, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"h": torch.zeros(4)}, "row of zeros"),
        ({"h": torch.ones(2, 4)}, "one example"),
        ({"h": torch.full((4,), torch.nan)}, "NaN"),
        ({"anchors": torch.ones(5, 3)}, "one width"),
        ({"delta": 0}, "delta"),
        ({"label": 6}, "index below 6"),
        ({"label": "kat"}, "kat"),
        ({"anchors": torch.ones(5000, 4)}, "smaller problem"),
    ],
)
def test_bad_problems_are_refused(change, message):
    good = {"h": torch.ones(4), "label": 0, "anchors": torch.ones(5, 4), "taxonomy": ANIMALS, "delta": 1.0}
    with pytest.raises(LabelwarpError, match=message):
        full_warp(**good | change)
