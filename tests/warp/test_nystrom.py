import numpy as np
import onnxruntime
import pytest
import torch
from scipy.spatial.distance import cdist, pdist

from labelwarp.errors import LabelwarpError
from labelwarp.warp.nystrom import NystromMap


def points(count, dim=6, seed=0):
    return torch.randn(count, dim, generator=torch.Generator().manual_seed(seed))


def kernel(left, right, bandwidth):
    return np.exp(-cdist(left, right, "sqeuclidean") / (2 * bandwidth**2))


@pytest.mark.parametrize("offset", [0.0, 1000.0])
def test_inner_products_with_landmarks_are_the_exact_kernel(offset):
    landmarks, rows = points(20) + offset, points(9, seed=1) + offset
    features = NystromMap(landmarks, bandwidth=1.5)
    everything = torch.cat([landmarks, rows])
    products = features(everything) @ features(landmarks).T
    np.testing.assert_allclose(products, kernel(everything, landmarks, 1.5), atol=1e-5)


def test_many_landmarks_give_the_kernel_of_other_points():
    rows = points(30, dim=2, seed=1) / 2
    mapped = NystromMap(points(300, dim=2), bandwidth=1.0)(rows)
    assert mapped.shape == (30, 300)
    np.testing.assert_allclose(mapped @ mapped.T, kernel(rows, rows, 1.0), atol=1e-4)


def test_repeated_landmarks_change_nothing():
    landmarks, rows = points(7), points(5, seed=1)
    once, twice = NystromMap(landmarks)(rows), NystromMap(landmarks.repeat(2, 1))(rows)
    torch.testing.assert_close(twice @ twice.T, once @ once.T)


def test_only_a_default_bandwidth_follows_the_landmarks():
    default, fixed = NystromMap(points(5)), NystromMap(points(5), bandwidth=2.0)
    for features in (default, fixed):
        features.set_landmarks(10 * points(7))
    assert float(default.bandwidth) == pytest.approx(np.median(pdist(10 * points(7))))
    assert float(fixed.bandwidth) == 2.0


def test_state_carries_over_to_a_map_of_another_size():
    saved, loaded = NystromMap(points(9)), NystromMap(points(3, seed=1))
    loaded.load_state_dict(saved.state_dict())
    assert torch.equal(loaded(points(4, seed=2)), saved(points(4, seed=2)))


def test_gradcheck_with_landmarks_from_inference_mode():
    with torch.inference_mode():
        features = NystromMap(points(8).double())
    assert torch.autograd.gradcheck(features, points(3, seed=1).double().requires_grad_())


def test_autocast_keeps_float32():
    features, rows = NystromMap(points(8)), points(3, seed=1)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        mapped = features(rows)
    assert torch.equal(mapped, features(rows))


def test_onnx_agrees_at_any_batch_size(tmp_path):
    features, path = NystromMap(points(12)).eval(), tmp_path / "map.onnx"
    shapes = ({0: torch.export.Dim("batch")},)
    torch.onnx.export(features, (points(4),), path, input_names=["h"], dynamic_shapes=shapes, verbose=False)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for batch in (1, 2, 37):
        rows = points(batch, seed=1)
        np.testing.assert_allclose(session.run(None, {"h": rows.numpy()})[0], features(rows), atol=1e-5)


@pytest.mark.parametrize(
    ("landmarks", "bandwidth", "message"),
    [
        (torch.ones(3, 2), None, "same point"),
        (torch.ones(1, 2), None, "same point"),
        (torch.ones(0, 2), 1.0, "at least one row"),
        (torch.full((2, 2), torch.inf), 1.0, "finite"),
        (points(3), -1.0, "positive"),
    ],
)
def test_bad_landmarks_and_bandwidths_are_refused(landmarks, bandwidth, message):
    with pytest.raises(LabelwarpError, match=message):
        NystromMap(landmarks, bandwidth)
