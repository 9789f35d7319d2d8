"""The layer on a GPU against the CPU. This file needs no package of the pipeline's."""

import copy

import pytest
import torch
from torch.nn import functional

from labelwarp import WarpLayer
from labelwarp.research.training.devices import compile_or_warn

pytestmark = pytest.mark.gpu


def problem(taxonomy, anchors, **options):
    torch.manual_seed(0)
    layer, rows = WarpLayer(taxonomy, 32, delta=20.0, **options), torch.randn(anchors + 9, 32)
    rows = functional.layer_norm(rows + rows[0], (32,))
    (offsets,) = layer.parameters()
    offsets.data = 0.1 * torch.randn_like(offsets)
    layer.set_anchors(rows[:anchors])
    return layer, rows[anchors:]


def output_and_gradients(warp, layer, h):
    h = h.detach().requires_grad_()
    output = warp(h)
    gradients = torch.autograd.grad(output[:, ::2].square().sum(), [h, *layer.parameters()])
    return [tensor.detach().cpu() for tensor in (output, *gradients)]


def assert_near(found, expected):
    for mine, reference in zip(found, expected, strict=True):
        assert (mine - reference).norm() < 1e-3 * reference.norm()


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("anchors", [50, 12], ids=["feature_space", "anchor_space"])
def test_the_layer_agrees_with_the_cpu_and_repeats_under_autocast(device, taxonomy, anchors, compact):
    layer, h = problem(taxonomy, anchors, compact=compact)
    moved = copy.deepcopy(layer).to(device)
    moved.set_anchors(moved.anchors)  # the decomposition too
    found = output_and_gradients(moved, moved, h.to(device))
    assert_near(found, output_and_gradients(layer, layer, h))
    assert_near([moved.frozen()(h.to(device)).cpu()], found[:1])
    assert moved.error_bound(h.to(device)).max() < 1e-4
    with torch.autocast(device.type, torch.float16):
        again = output_and_gradients(moved, moved, h.to(device))
    torch.testing.assert_close(again, found, rtol=0, atol=0)


def test_the_compiled_layer_agrees_with_the_eager_one(device, taxonomy):
    layer, h = problem(taxonomy, 12, steps=3)
    layer, h = layer.to(device), h.to(device).requires_grad_()
    torch.compiler.reset()
    compiled = compile_or_warn(layer, h)
    assert compiled is not None
    assert_near(output_and_gradients(compiled, layer, h), output_and_gradients(layer, layer, h))
