import cvxpy as cp
import numpy as np
import pytest
import torch
from torch.nn import functional

from labelwarp.research.fewshot import crammer_singer, heads
from labelwarp.research.fewshot.heads import HEADS

every_head = pytest.mark.parametrize("name", HEADS)


def episodes(count=2, ways=4, shots=3, dim=16, scale=1.0, seed=0):
    """Overlapping classes with a falling spectrum, so that many of the SVM's bounds are active."""
    generator = torch.Generator().manual_seed(seed)

    def normal(*shape):
        return torch.randn(*shape, generator=generator, dtype=torch.float64)

    spectrum = scale * 4 / torch.arange(1, dim + 1)
    support = (normal(count, ways, 1, dim) + normal(count, ways, shots, dim)) * spectrum
    return support, normal(count, 7, dim) * spectrum


def flatten(support):
    ways, shots, _ = support.shape
    return support.flatten(0, 1).numpy(), np.repeat(np.eye(ways), shots, axis=0)


def reference_proto(support, query):
    return -(torch.cdist(query, support.mean(dim=1)) ** 2).numpy() / query.shape[1]


def reference_ridge(support, query):
    """In the primal, where the head works in the dual."""
    rows, labels = flatten(support)
    return query.numpy() @ np.linalg.solve(rows.T @ rows + 50 * np.eye(rows.shape[1]), rows.T @ labels)


def reference_svm(support, query):
    rows, labels = flatten(support)
    dual = cp.Variable(labels.shape)
    objective = (cp.sum_squares(rows.T @ dual) + cp.sum_squares(dual)) / 2 - cp.sum(cp.multiply(labels, dual))
    problem = cp.Problem(cp.Minimize(objective), [dual <= 0.1 * labels, cp.sum(dual, axis=1) == 0])
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-13, tol_gap_rel=1e-13, tol_feas=1e-13)
    return query.numpy() @ rows.T @ dual.value


REFERENCES = {"proto": reference_proto, "ridge": reference_ridge, "svm": reference_svm}


def reference(name, support, query):
    return torch.tensor(
        np.stack([REFERENCES[name](*episode) for episode in zip(support, query, strict=True)])
    )


def relative_error(found, expected):
    return float((found - expected).norm() / expected.norm())


@every_head
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-6), (torch.float32, 1e-4)])
@pytest.mark.parametrize(
    "shape",
    [
        {"ways": 5, "shots": 1},
        {"ways": 2, "shots": 5},
        {"ways": 5, "shots": 5, "dim": 64},
        {"ways": 20, "shots": 3, "count": 1},
        {"dim": 2},
        {"scale": 0.05},
        {"scale": 10.0, "dim": 64},
    ],
    ids=str,
)
def test_logits_match_the_reference(name, dtype, tolerance, shape):
    support, query = episodes(**shape)
    logits = HEADS[name](support.to(dtype), query.to(dtype))
    assert logits.dtype == dtype
    assert relative_error(logits, reference(name, support, query)) < tolerance


@every_head
def test_one_image_in_two_classes(name):
    support, query = episodes()
    support[:, 1, 0] = support[:, 0, 0]
    assert relative_error(HEADS[name](support.float(), query.float()), reference(name, support, query)) < 1e-4


@every_head
@pytest.mark.parametrize("scale", [0.3, 2.0])
def test_gradcheck(name, scale):
    support, query = episodes(ways=3, shots=2, dim=4, scale=scale)
    assert torch.autograd.gradcheck(HEADS[name], (support.requires_grad_(), query.requires_grad_()))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_svm_gradient_matches_differences_of_cvxpy(dtype):
    support, query = episodes(count=1, ways=5, shots=5)
    direction, _ = episodes(count=1, ways=5, shots=5, seed=1)
    weights = torch.randn(1, 7, 5, generator=torch.Generator().manual_seed(2), dtype=torch.float64)
    step = 1e-5
    ahead, behind = (reference("svm", support + sign * step * direction, query) for sign in (1, -1))

    leaf = support.to(dtype).requires_grad_()
    (HEADS["svm"](leaf, query.to(dtype)) * weights).sum().backward()

    expected = float(((ahead - behind) * weights).sum() / (2 * step))
    assert float((leaf.grad * direction).sum()) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("scale", [0.0, 0.05, 1.0, 10.0])
def test_svm_stays_at_the_solution_when_it_cannot_stop_early(monkeypatch, scale):
    support, query = episodes(count=20, ways=5, shots=5, dim=64, scale=scale)
    expected = HEADS["svm"](support, query).float()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(crammer_singer, "MAX_STEPS", 40)
    torch.testing.assert_close(HEADS["svm"](support.float(), query.float()), expected, atol=1e-4, rtol=1e-4)


def test_svm_solves_many_episodes_in_pieces(monkeypatch):
    support, query = episodes(count=5)
    monkeypatch.setattr(heads, "CPU_NUMBERS_AT_ONCE", 2 * 4 * 12**2)
    assert relative_error(HEADS["svm"](support, query), reference("svm", support, query)) < 1e-6


@every_head
def test_autocast_changes_neither_logits_nor_type(name):
    support, query = (part.bfloat16() for part in episodes())
    with torch.autocast("cpu", dtype=torch.bfloat16):
        logits = HEADS[name](support, query)
    torch.testing.assert_close(logits, HEADS[name](support.float(), query.float()), atol=0, rtol=0)


@every_head
def test_no_value_is_read_back_from_the_device(name):
    """Tensors on the meta device have no values, so reading one raises."""
    support, query = (part.float().to("meta").requires_grad_() for part in episodes())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())
        HEADS[name](support, query).sum().backward()
    assert support.grad.shape == support.shape


@every_head
def test_zero_features_have_finite_gradients(name):
    support, query = (part.float().requires_grad_() for part in episodes(scale=0.0))
    functional.cross_entropy(HEADS[name](support, query)[0], torch.zeros(7, dtype=torch.long)).backward()
    assert support.grad.isfinite().all()
    assert query.grad.isfinite().all()


def test_only_a_cost_that_binds_lets_the_length_of_the_features_matter():
    support, query = torch.randn(2, 3, 5, 5, 256, generator=torch.Generator().manual_seed(0)).double()

    def change(cost):
        head = heads.make_head("svm", cost)
        return relative_error(head(2 * support, 2 * query.flatten(1, 2)), head(support, query.flatten(1, 2)))

    assert change(0.1) < 0.01 and change(0.001) > 0.5
