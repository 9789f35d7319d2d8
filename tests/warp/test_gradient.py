import pytest
import torch
from torch.func import functional_call


@pytest.mark.parametrize("standing", [True, False], ids=["set_anchors", "per_call"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compact": True},
        {"symmetric": True},
        {"scaling": "released"},
        {"scaling": "released", "symmetric": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("anchors", [6, 3], ids=["feature_space", "anchor_space"])
def test_gradcheck_for_rows_anchors_and_class_matrix(problem, anchors, options, standing):
    layer, h = problem("overlapping", anchors, dim=4, rows=2, noise=0.3, delta=2.0, steps=12, **options)
    layer.double()

    def warp(h, anchors, offsets):
        if standing:
            layer.set_anchors(anchors)
        return functional_call(layer, {"classes.offsets": offsets}, (h, None if standing else anchors))

    inputs = [
        tensor.detach().double().requires_grad_() for tensor in (h, layer.anchors, layer.classes.offsets)
    ]
    assert torch.autograd.gradcheck(warp, inputs, atol=1e-6, rtol=1e-4)


def test_float32_gradients_match_converged_float64(problem, features, anchor_count):
    gradients = []
    for dtype, steps in ((torch.float32, 10), (torch.float64, 60)):
        layer, h = problem("tree", anchor_count, steps=steps)
        h = h.to(dtype).requires_grad_()
        (layer.to(dtype)(h) * features(5, 12, seed=3)).sum().backward()
        gradients.append((h.grad, layer.classes.offsets.grad))
    for found, exact in zip(*gradients, strict=True):
        assert (found - exact).norm() < 1e-4 * exact.norm()


def test_tied_siblings_share_the_gradient_and_the_diagonal_stays_tied(problem):
    layer, h = problem("flat", noise=0.0)
    optimiser = torch.optim.SGD(layer.parameters(), lr=1.0)
    layer(h).square().sum().backward()
    optimiser.step()
    matrix = layer.class_matrix().detach()
    others = matrix[~torch.eye(6, dtype=torch.bool)]
    assert torch.equal(matrix.diagonal(), torch.full((6,), 1 / 12))
    assert others[0] != 0
    torch.testing.assert_close(others, others[:1].expand(30))


def test_saved_tensors_do_not_grow_with_the_steps(problem, anchor_count):
    def saved_elements(steps):
        layer, h = problem("tree", anchor_count, steps=steps)
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), lambda _: None):
            layer(h.requires_grad_())
        return sum(sizes)

    assert saved_elements(2) == saved_elements(40) > 0


def test_a_second_derivative_is_refused_not_wrong(problem):
    layer, h = problem()
    h.requires_grad_()
    with pytest.raises(RuntimeError):
        (first,) = torch.autograd.grad(layer(h).square().sum(), h, create_graph=True)
        first.sum().backward()
