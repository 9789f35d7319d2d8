import numpy as np
import pytest
import torch
from torch import nn

from labelwarp.model_file.quantising import column_levels, quantise
from labelwarp.model_file.runtime import open_session
from labelwarp.model_file.tracing import trace


def perceptron():
    return nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 256, bias=False), nn.LayerNorm(256)


def test_a_huge_channel_before_the_first_perceptron_costs_the_others_no_digits():
    torch.manual_seed(0)
    network = nn.Sequential(*perceptron(), *perceptron()).requires_grad_(False)
    network[0].weight[:, 0] = 0
    x = torch.randn(2, 16, 256)
    x[..., 0] = 500
    quantise(model := trace(network, x, "x", ["y"]))
    found = open_session(model.SerializeToString(), "cpu").run(None, {"x": x.numpy()})[0]
    assert [node.op_type for node in model.graph.node].count("MatMulInteger") == 2
    assert np.linalg.norm(found - network(x).numpy()) / np.linalg.norm(found) < 0.03


@pytest.fixture(scope="module")
def quantised():
    """A convolution, and two perceptrons; its size in float32; and its session."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv1d(256, 256, 1), *perceptron(), *perceptron())
    model = trace(network, torch.zeros(2, 256, 256), "x", ["y"])
    size = model.ByteSize()
    quantise(model)
    session = open_session(model.SerializeToString(), "cpu")
    return network.requires_grad_(False), model.ByteSize() / size, lambda x: session.run(None, {"x": x})[0]


def test_a_quarter_of_the_size_gives_what_pytorch_gives(quantised):
    network, share, run = quantised
    x = np.random.default_rng(0).normal(size=(3, 256, 256)).astype(np.float32)
    expected = network(torch.from_numpy(x)).numpy()
    assert share < 0.27
    assert 1e-4 < np.linalg.norm(run(x) - expected) / np.linalg.norm(expected) < 0.03


def test_an_image_is_not_changed_by_the_images_beside_it(quantised):
    x = np.random.default_rng(0).normal(size=(3, 256, 256)).astype(np.float32)
    x[1] *= 1000
    x[2] = 0
    together = quantised[2](x)
    np.testing.assert_array_equal(together[:1], quantised[2](x[:1]))
    assert np.isfinite(together).all()


@pytest.mark.parametrize("rows", [1, 64, 65])
def test_no_two_neighbouring_products_overflow_16_bits(rows):
    matrix = np.random.default_rng(0).standard_t(3, (rows, 50)).astype(np.float32)
    matrix[:, 0], matrix[:, 1] = 1, 0
    levels, steps = column_levels(matrix)
    assert (np.abs(levels * steps - matrix) <= steps * 0.5001).all()
    pairs = np.pad(levels.astype(int), ((0, rows % 2), (0, 0))).reshape(-1, 2, 50)
    for activations in ([255, 255], [255, 0], [0, 255]):
        assert np.abs(np.array(activations) @ pairs).max() < 2**15
