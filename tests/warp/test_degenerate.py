"""Awkward solves, and properties that hold for any input."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from labelwarp import LabelwarpError
from labelwarp.warp.solver import solve
from labelwarp.warp.spaces import space_from_anchors


def finite_output(layer, h):
    """The output, after checking it and all gradients, with standing anchors and with anchors per call."""
    anchors = layer.anchors.detach().requires_grad_()
    layer.set_anchors(anchors)
    h = h.detach().requires_grad_()
    for output in (layer(h, anchors=anchors), standing := layer(h)):
        gradients = torch.autograd.grad(output[:, ::2].sum(), [h, anchors, *layer.parameters()])
        assert all(tensor.isfinite().all() for tensor in (output, *gradients))
    return standing.detach()


@pytest.mark.parametrize("fill", [0.0, torch.nan, torch.inf, 1e30])
def test_a_bad_row_stays_alone(problem, anchor_count, fill):
    layer, h = problem("tree", anchor_count)
    spoiled = h.clone()
    spoiled[0] = fill
    for warp in (layer, layer.frozen()):
        assert torch.equal(warp(spoiled)[1:], warp(h)[1:])


def test_a_zero_row_gives_zero(problem, anchor_count):
    layer, h = problem("tree", anchor_count)
    h[0] = 0
    assert not finite_output(layer, h)[0].any()
    assert layer.error_bound(h)[0] == 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("skew", [-9.2, 9.2])
def test_rows_stay_at_their_solution_long_after_they_reach_it(dtype, skew):
    torch.manual_seed(0)
    anchors, h = torch.randn(6, 16, dtype=dtype), torch.randn(200, 16, dtype=dtype)
    u, _ = solve(space_from_anchors(anchors, *torch.tensor([10, skew], dtype=dtype)), h, 100)
    margins = u @ anchors.T
    torch.testing.assert_close(u + (10 * margins + skew * margins.abs()) @ anchors, h, rtol=0, atol=0.01)


def test_an_empty_batch(problem, anchor_count):
    layer, h = problem("tree", anchor_count)
    assert finite_output(layer, h[:0]).shape == (0, 12)


@pytest.mark.parametrize("steps", [10, 100])
@pytest.mark.parametrize("distinct", [1, 3])
def test_repeated_anchors_count_as_once(problem, row_errors, distinct, steps):
    layer, h = problem("tree", distinct, steps=steps)
    once, anchors = layer(h), layer.anchors
    for repeats in (3, 15):
        layer.set_anchors(anchors.repeat(repeats, 1))
        assert row_errors(finite_output(layer, h), once).max() < 1e-4


@pytest.mark.parametrize("compact", [False, True])
def test_without_relations_or_with_zero_anchors_rows_are_only_rescaled(problem, anchor_count, compact):
    unrelated, h = problem("unrelated", anchor_count, compact=compact)
    unanchored, _ = problem("tree", anchor_count, compact=compact)
    unanchored.set_anchors(torch.zeros(anchor_count, 12))
    for layer in (unrelated, unanchored):
        torch.testing.assert_close(finite_output(layer, h), 12 * h / h.square().sum(1, keepdim=True))


@pytest.mark.parametrize("row_scale", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("anchor_scale", [1e-6, 1e6])
def test_extreme_scales(problem, row_errors, anchor_count, anchor_scale, row_scale):
    layer, h = problem("tree", anchor_count, steps=30)
    expected = layer(h) / row_scale
    layer.set_anchors(anchor_scale * layer.anchors)
    finite_output(layer, row_scale * h)
    layer.delta *= anchor_scale**2
    assert row_errors(finite_output(layer, row_scale * h), expected).max() < 1e-4


def test_autocast_and_half_precision_solve_in_float32(problem, anchor_count):
    layer, h = problem("tree", anchor_count)
    h = h.bfloat16().float().requires_grad_()
    expected = layer(h)
    (expected_gradient,) = torch.autograd.grad(expected[:, 0].sum(), h)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        layer.set_anchors(layer.anchors)
        assert torch.equal(layer(h.bfloat16()), expected)
        assert torch.equal(torch.autograd.grad(layer(h)[:, 0].sum(), h)[0], expected_gradient)
        torch.testing.assert_close(layer.frozen()(h.bfloat16()), expected)
    torch.testing.assert_close(layer.bfloat16()(h.bfloat16()), expected, atol=2e-3, rtol=0)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    name=st.sampled_from(["tree", "flat", "overlapping"]),
    anchors=st.integers(1, 30),
    dim=st.integers(3, 20),
    noise=st.sampled_from([0.0, 0.05, 2.0]),
    delta=st.sampled_from([0.1, 1.0, 20.0, 2e4]),
    steps=st.sampled_from([3, 10, 40]),
    scale=st.sampled_from([2.0**-20, 0.5, 2.0**20]),
    compact=st.booleans(),
)
def test_properties(problem, row_errors, name, anchors, dim, noise, delta, steps, scale, compact):
    layer, h = problem(name, anchors, dim=dim, noise=noise, delta=delta, steps=steps, compact=compact)
    h = h + 0.1
    output, bound = finite_output(layer, h), layer.error_bound(h)
    torch.testing.assert_close((output * h).sum(1) / dim, torch.ones(5), atol=1e-5, rtol=0)
    torch.testing.assert_close(layer(scale * h) * scale, output)
    assert torch.equal(layer(torch.cat([h[:1], 3 - h[1:]]))[0], output[0])
    layer.double().steps = 150
    errors = row_errors(output, layer(h))
    assert (errors <= bound + 1e-6).all()
    assert steps < 10 or delta < 20 or bound.max() < 1e-4


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    data=st.data(),
    name=st.sampled_from(["tree", "flat", "overlapping"]),
    count=st.integers(1, 16),
    delta=st.sampled_from([1e-4, 1.0, 1e4]),
    size=st.sampled_from([1e-3, 1.0, 1e3]),
    c=st.sampled_from([1e-3, 0.7, 3.0, 1e3]),
)
def test_any_class_matrix_and_anchors_give_the_solution_or_a_refusal(
    problem, row_errors, data, name, count, delta, size, c
):
    """Drawn arrays are full of zeros, ties and repeated rows, which random ones never have."""

    def drawn(*shape):
        return torch.tensor(data.draw(arrays("int8", shape))) / 32

    layer, h = problem(name, dim=8, delta=delta)
    layer.set_class_matrix(drawn(*layer.class_matrix().shape).fill_diagonal_(1))
    layer.set_anchors(size * drawn(count, 8))
    try:
        layer.steps = layer.choose_steps(torch.cat([h, c * h]), 1e-3)
    except LabelwarpError as error:
        assert "does not reach a relative error" in str(error)
        assert delta < 10 * size**2
        return
    output = layer(h).detach()
    torch.testing.assert_close((output * h).sum(1) / 8, torch.ones(5), atol=1e-3, rtol=0)
    assert row_errors(c * layer(c * h), output).max() < 3e-3
    assert torch.equal(layer(torch.cat([h[:1], drawn(4, 8)]))[0], output[0])


@pytest.mark.parametrize(("dim", "anchors"), [(128, 250), (128, 127)])
def test_steps_long_after_convergence_do_no_harm(problem, dim, anchors):
    layer, h = problem("flat", anchors, dim=dim, rows=12, noise=0.0, delta=0.1, steps=300)
    finite_output(layer, h)
    assert layer.error_bound(h).max() < 1e-4
    finite_output(layer.double(), h.double())
