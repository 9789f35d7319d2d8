"""The layer's output against a conic solver on the paper's own formulation."""

import itertools
from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

from labelwarp import LabelwarpError
from labelwarp.taxonomy import Taxonomy
from labelwarp.warp import WarpLayer, dense


@pytest.fixture
def check_every_path(paper, taxonomies, row_errors):
    def check(name, layer, h):
        exact = paper.solve(
            taxonomies[name], layer.class_matrix(), layer.anchors, layer.delta, h, layer.scaling
        )
        for output in (layer(h), layer.frozen()(h), layer(h, anchors=layer.anchors)):
            assert row_errors(output, exact).max() < 1e-4
            torch.testing.assert_close(layer.class_matrix()[0, 0] * (output * h).sum(1), torch.ones(len(h)))
        return exact

    return check


@pytest.mark.parametrize(
    ("compact", "most_listed"), [(False, 2), (False, 6), (True, 2)], ids=["groups", "pairs", "compact"]
)
@pytest.mark.parametrize("noise", [0.0, 0.02, 1.0], ids=["start", "near_start", "random"])
@pytest.mark.parametrize("name", ["tree", "flat", "overlapping"])
def test_matches_the_literal_equations(
    problem, check_every_path, row_errors, anchor_count, name, noise, compact, most_listed, monkeypatch
):
    monkeypatch.setattr(dense, "MOST_LISTED", most_listed)
    layer, h = problem(name, anchor_count, rows=2, noise=noise, compact=compact)
    exact = check_every_path(name, layer, h)
    assert row_errors(h, exact).min() > 0.02, "the case must warp, or it proves nothing"


@pytest.mark.parametrize("ratio", [6, 200])
@pytest.mark.parametrize("delta", [5.0, 0.1])
def test_matches_with_lopsided_hinges(
    problem, paper, taxonomies, check_every_path, anchor_count, ratio, delta
):
    def excess(noise):
        positive, negative = paper.hinge_weights(
            taxonomies["flat"], problem("flat", noise=noise)[0].class_matrix().detach()
        )
        return float(positive - ratio * negative)

    layer, h = problem("flat", anchor_count, rows=2, noise=brentq(excess, 0, 3, xtol=1e-5), delta=delta)
    if delta < 1:
        layer.steps = layer.choose_steps(h, tolerance=5e-5)
    check_every_path("flat", layer, h)


def test_symmetric_is_plain_whitening(problem, paper, taxonomies, row_errors, anchor_count):
    layer, h = problem("tree", anchor_count, symmetric=True)
    weight = paper.hinge_weights(taxonomies["tree"], layer.class_matrix()).mean().item() / layer.delta
    u = torch.linalg.solve(torch.eye(12) + weight * layer.anchors.T @ layer.anchors / anchor_count, h.T).T
    exact = 12 * u / (u * h).sum(1, keepdim=True)
    for output in (layer(h), layer.frozen()(h)):
        assert row_errors(output, exact).max() < 1e-5
    assert layer.choose_steps(h) == 1


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("noise", [0.0, 0.3], ids=["start", "trained"])
@pytest.mark.parametrize("name", ["tree", "flat", "overlapping"])
def test_the_released_scaling_with_hinges_matches_the_literal_equations(
    problem, check_every_path, row_errors, anchor_count, name, noise, compact
):
    layer, h = problem(
        name, anchor_count, rows=2, noise=noise, delta=0.2, scaling="released", compact=compact
    )
    assert row_errors(h, check_every_path(name, layer, h)).min() > 0.02


@pytest.mark.parametrize(("noise", "shift"), [(0.0, 0.0), (0.3, 0.0), (0.05, -0.5)], ids=str)
@pytest.mark.parametrize("name", ["tree", "flat", "overlapping"])
def test_the_released_layer_matches_a_direct_solve(
    problem, paper, taxonomies, row_errors, anchor_count, name, noise, shift
):
    """The shift makes the largest exclusion sums negative, where a hinge would drop them."""
    layer, h = problem(name, anchor_count, noise=noise, delta=0.2, scaling="released", symmetric=True)
    layer.double().classes.offsets.data += shift
    exact = paper.solve_as_released(taxonomies[name], layer.class_matrix(), layer.anchors, layer.delta, h)
    assert row_errors(h, exact).min() > 0.02
    for output in (layer(h), layer.frozen()(h), layer(h, anchors=layer.anchors)):
        assert row_errors(output, exact).max() < 1e-9
    assert layer.error_bound(h).max() < 1e-9


@pytest.mark.parametrize("compact", [False, True])
def test_the_released_scaling_starts_as_the_identity_and_adds_its_offsets_unscaled(
    problem, row_errors, compact
):
    wide = {"dim": 256, "delta": 50.0, "compact": compact}
    (released, h), (published, _) = (problem(noise=0, scaling=name, **wide) for name in ("released", "paper"))
    assert row_errors(released(h), h).max() < 1e-3 < 0.1 < row_errors(published(h), h).min()
    trained, _ = problem(noise=0.1, scaling="released", **wide)
    off_diagonal = trained.class_matrix().detach() - torch.eye(7) / 256
    assert all(
        torch.isclose(trained.classes.offsets, entry).any() for entry in off_diagonal[off_diagonal != 0]
    )
    released.set_class_matrix(trained.class_matrix())
    torch.testing.assert_close(released(h), trained(h))


def test_large_delta_leaves_normalised_rows_unchanged(problem, anchor_count):
    layer, h = problem("tree", anchor_count, delta=1e9)
    torch.testing.assert_close(layer(h), h, atol=1e-3, rtol=0)


@pytest.mark.parametrize("scaling", ["paper", "released"])
@pytest.mark.parametrize("compact", [False, True])
def test_shuffling_the_leaves_changes_nothing(features, compact, scaling):
    sample, parents = features(25, 12), ["x", "x", "x", "y", "y", "z"]
    outputs = []
    for leaves in ("abcdef", "fdaebc"):
        layer = WarpLayer(
            Taxonomy(zip(leaves, parents, strict=True), nodes="abcdef"),
            12,
            5.0,
            compact=compact,
            scaling=scaling,
        )
        layer.set_anchors(sample[:20])
        outputs.append(layer(sample[20:]))
    torch.testing.assert_close(*outputs, atol=1e-6, rtol=0)


@st.composite
def graphs(draw):
    names = [f"n{index}" for index in range(draw(st.integers(2, 16)))]
    pairs = st.sampled_from([(later, earlier) for earlier, later in itertools.combinations(names, 2)])
    return Taxonomy(
        draw(st.lists(pairs, max_size=30)),
        nodes=names,
        exclusions=draw(st.lists(pairs, max_size=3)),
        siblings_exclude=draw(st.booleans()),
    )


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(graphs(), st.booleans(), st.booleans(), st.integers(0, 1000), st.sampled_from([1, 6]))
def test_groups_and_slots_equal_the_listed_pairs(paper, taxonomy, compact, tied, seed, most_listed):
    with patch.object(dense, "MOST_LISTED", most_listed):
        layer = WarpLayer(taxonomy, 4, compact=compact).double()
    (offsets,) = layer.parameters()
    values = torch.randn(offsets.shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    offsets.data = values.round() if tied else values
    found, expected = layer.classes(torch.float64), paper.hinge_weights(taxonomy, layer.class_matrix())
    torch.testing.assert_close(found, expected)
    if not tied:
        gradients = (torch.autograd.grad(pair[0] - 2 * pair[1], offsets) for pair in (found, expected))
        torch.testing.assert_close(*gradients)


def test_groups_of_very_different_sizes(paper):
    edges = [(f"wide{index}", "wide") for index in range(60)]
    edges += [(f"{group}{side}", f"pair{group}") for group in range(9) for side in "abc"]
    taxonomy = Taxonomy(edges)
    layer = WarpLayer(taxonomy, 4)
    matrix = torch.randn(97, 97, generator=torch.Generator().manual_seed(0)).fill_diagonal_(2.0)
    layer.set_class_matrix(matrix)
    assert len(layer.classes.groups) > 1
    torch.testing.assert_close(layer.class_matrix(), matrix / 8)
    torch.testing.assert_close(layer.classes(torch.float32), paper.hinge_weights(taxonomy, matrix))


def test_five_thousand_siblings_take_linear_space(features):
    layer = WarpLayer(Taxonomy([(f"leaf{index}", "root") for index in range(5000)]), 12)
    assert layer.compact
    assert sum(tensor.numel() for tensor in [*layer.parameters(), *layer.buffers()]) < 200_000
    # At S = aI every leaf violates one implication and one exclusion; only the root's −S_y violates any.
    torch.testing.assert_close(layer.classes(torch.float32), torch.tensor([10_000, 1]) / 5001)


def test_residual_is_a_tight_bound_on_the_error(problem, paper, taxonomies, row_errors, anchor_count):
    layer, h = problem("flat", anchor_count, rows=3, noise=0.0, delta=0.1, steps=2)
    exact = paper.solve(taxonomies["flat"], layer.class_matrix(), layer.anchors, 0.1, h)
    errors = row_errors(layer(h), exact)
    assert errors.min() > 1e-3
    torch.testing.assert_close(layer.error_bound(h).double(), errors, rtol=0, atol=2e-5)


def test_choose_steps_gives_the_fewest(problem, anchor_count):
    layer, h = problem("flat", anchor_count, delta=0.5)
    steps = layer.choose_steps(h, tolerance=1e-5)
    assert layer.steps == 10
    layer.steps = steps
    assert layer.error_bound(h).max() <= 1e-5
    for layer.steps in range(1, steps):
        assert layer.error_bound(h).max() > 1e-5


def test_an_unreachable_tolerance_is_refused(problem):
    layer, h = problem()
    with pytest.raises(LabelwarpError, match="1e-12 within 100 steps at delta=5"):
        layer.choose_steps(h, tolerance=1e-12)
