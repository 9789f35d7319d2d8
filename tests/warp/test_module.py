"""The layer as a module: state, devices and bad input."""

import copy

import pytest
import safetensors.torch
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from labelwarp import LabelwarpError
from labelwarp.warp import WarpLayer


@pytest.mark.parametrize("compact", [False, True])
def test_a_fresh_layer_loads_and_is_bit_identical(problem, taxonomies, anchor_count, compact):
    layer, h = problem("tree", anchor_count, delta=0.7, steps=3, compact=compact)
    stored = safetensors.torch.save(torch.nn.Sequential(layer).state_dict())
    fresh = torch.nn.Sequential(WarpLayer(taxonomies["tree"], 12, compact=compact))
    fresh.load_state_dict(safetensors.torch.load(stored), strict=True)
    assert (fresh[0].delta, fresh[0].steps) == (0.7, 3)
    assert torch.equal(fresh(h), layer(h))
    assert torch.equal(copy.deepcopy(layer)(h), layer(h))


def test_weights_of_the_other_scaling_are_refused(problem):
    (released, _), (published, _) = problem(scaling="released"), problem()
    with pytest.raises(LabelwarpError, match="not for a warp with scaling='paper'"):
        published.load_state_dict(released.state_dict())
    with pytest.raises(LabelwarpError, match="Choices: paper, released"):
        problem(scaling="other")


def test_one_decomposition_serves_new_deltas_and_class_matrices(problem, monkeypatch, anchor_count):
    layer, h = problem("tree", anchor_count, noise=0.0, delta=500.0)
    other, _ = problem("tree", anchor_count, noise=0.5, delta=2.0)
    monkeypatch.delattr(torch.linalg, "eigh")
    layer.delta = 2.0
    layer.set_class_matrix(7 * other.class_matrix())
    torch.testing.assert_close(layer(h), other(h))


def test_anchors_and_frozen_layers_are_copies(problem, features, anchor_count):
    layer, h = problem()
    anchors = features(anchor_count, 12)
    layer.set_anchors(anchors)
    before, frozen = layer(h), layer.frozen()
    anchors.zero_()
    layer(h, anchors=h)
    assert torch.equal(layer(h), before)
    layer.anchors.zero_()
    layer.delta = 1.0
    torch.testing.assert_close(frozen(h), before)


def test_anchors_from_inference_mode_can_be_trained_with(problem, features, anchor_count):
    layer, h = problem()
    with torch.inference_mode():
        layer.set_anchors(features(anchor_count, 12))
        layer.delta = 3.0
    layer(h).square().sum().backward()
    assert layer.classes.offsets.grad.any()


@pytest.mark.parametrize("compact", [False, True])
def test_no_step_reads_a_value_on_the_host(problem, anchor_count, compact):
    """Meta and fake tensors have no values, so any synchronisation raises."""
    layer, _ = problem("overlapping", compact=compact)
    layer.to("meta").set_anchors(torch.empty(anchor_count, 12, device="meta"))
    h = torch.empty(5, 12, device="meta", requires_grad=True)
    (layer(h) + layer(h, anchors=h)).sum().backward()
    assert h.grad.shape == (5, 12)

    layer, _ = problem("overlapping", compact=compact)
    with FakeTensorMode(allow_non_fake_inputs=True):
        layer.set_anchors(torch.empty(anchor_count, 12))
        assert layer(torch.empty(5, 12)).shape == (5, 12)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda layer: layer(torch.ones(2, 5)), r"\(batch, 12\), not \(2, 5\)"),
        (lambda layer: layer(torch.ones(12)), r"not \(12,\)"),
        (lambda layer: layer.set_anchors(torch.ones(0, 12)), "n at least 1"),
        (lambda layer: layer.set_anchors(torch.ones(3, 12) / torch.arange(3)[:, None]), "1 of 3 anchors"),
        (lambda layer: layer(torch.ones(2, 12), anchors=torch.ones(3, 4)), r"not \(3, 4\)"),
        (lambda layer: setattr(layer, "delta", 0), "delta must be a positive"),
        (lambda layer: setattr(layer, "delta", float("nan")), "delta must be a positive"),
        (lambda layer: setattr(layer, "steps", 2.5), "steps must be a whole number"),
        (lambda layer: layer.set_class_matrix(torch.eye(3)), r"\(7, 7\)"),
        (lambda layer: layer.set_class_matrix(torch.arange(1.0, 8).diag()), "not 1 to 7"),
        (lambda layer: layer.set_class_matrix(torch.ones(7, 7)), "34 other entries"),
        (lambda layer: layer.choose_steps(torch.ones(0, 12)), "at least one row"),
        (lambda layer: layer.load_state_dict({"anchors": torch.ones(3, 5)}), "dim=5, not 12"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(problem, misuse, message):
    layer, h = problem(compact=True)
    before = layer(h)
    with pytest.raises(LabelwarpError, match=message):
        misuse(layer)
    assert torch.equal(layer(h), before)


def test_a_layer_without_anchors_says_so(taxonomies):
    layer, h = WarpLayer(taxonomies["tree"], 12), torch.ones(2, 12)
    for use in (layer, layer.error_bound, layer.choose_steps, lambda _: layer.frozen()):
        with pytest.raises(LabelwarpError, match="set_anchors"):
            use(h)
