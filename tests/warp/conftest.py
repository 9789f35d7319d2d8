"""Equations 8 and 12 as the paper writes them, and small problems on which to compare the layer."""

import cvxpy as cp
import numpy as np
import pytest
import torch

from labelwarp.taxonomy import Taxonomy
from labelwarp.warp import WarpLayer, dense

TREE = [("dog", "mammal"), ("cat", "mammal"), ("cow", "mammal"), ("mammal", "animal"), ("fish", "animal")]
TAXONOMIES = {
    "tree": Taxonomy(TREE, nodes=["rock"]),
    "flat": Taxonomy.flat("abcdef"),
    # `pet` and `canine` overlap, `bird` excludes both, and two relations are declared.
    "overlapping": Taxonomy(
        [("dog", "pet"), ("dog", "canine"), ("cat", "pet"), ("wolf", "canine"), ("crow", "bird")]
        + [(child, "animal") for child in ("pet", "canine", "bird")],
        exclusions=[("cat", "canine")],
        equivalences=[("dog", "hound")],
    ),
    "unrelated": Taxonomy([], nodes="abc", siblings_exclude=False),
}


def index_pairs(taxonomy, pairs):
    return np.array([[taxonomy.nodes.index(name) for name in pair] for pair in pairs], int).reshape(-1, 2).T


class Paper:
    """Shares no code with the layer: it reads the taxonomy's name pairs and knows nothing of c₊ and c₋."""

    @staticmethod
    def solve(taxonomy, S, anchors, delta, rows, scaling="paper"):
        S, anchors, rows = (tensor.detach().double().numpy() for tensor in (S, anchors, rows))
        left, right = index_pairs(taxonomy, taxonomy.exclusions)
        child, parent = index_pairs(taxonomy, taxonomy.implications)
        r, h = cp.Variable(anchors.shape[1]), cp.Parameter(anchors.shape[1])
        objective = delta * (np.sum(S**2) if scaling == "paper" else 1) * cp.sum_squares(r)
        for column in S.T:
            scores = anchors @ cp.outer(r, column)  # ⟨V, k eᵀ⟩ for V = r S_yᵀ, every anchor and class
            violations = [scores[:, left] + scores[:, right]] if len(left) else []
            violations += [scores[:, child] - scores[:, parent]] if len(child) else []
            for violation in violations:
                objective += cp.sum_squares(cp.pos(cp.max(violation, axis=1))) / len(anchors)
        problem = cp.Problem(cp.Minimize(objective), [S[0, 0] * (r @ h) == 1])
        solutions = []
        for h.value in rows:
            problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
            solutions.append(r.value)
        return torch.tensor(np.array(solutions))

    @staticmethod
    def solve_as_released(taxonomy, S, anchors, delta, rows):
        """δ‖r‖² + (‖e‖² + ‖i‖²)·rᵀΦr with a⟨r, h⟩ = 1, by one linear solve. Nothing is clipped at zero."""
        S, anchors, rows = (tensor.detach().double() for tensor in (S, anchors, rows))
        left, right = index_pairs(taxonomy, taxonomy.exclusions)
        child, parent = index_pairs(taxonomy, taxonomy.implications)
        weight = sum(v.amax(0).square().sum() for v in (S[left] + S[right], S[child] - S[parent]) if len(v))
        system = delta * torch.eye(anchors.shape[1]).double() + weight * anchors.T @ anchors / len(anchors)
        u = torch.linalg.solve(system, rows.T).T
        return u / (S[0, 0] * (u * rows).sum(1, keepdim=True))

    @staticmethod
    def hinge_weights(taxonomy, S):
        """Σ_y R(r S_yᵀ)² for one anchor with ⟨k, r⟩ = 1, and with ⟨k, r⟩ = −1, over ‖S‖²."""
        left, right = index_pairs(taxonomy, taxonomy.exclusions)
        child, parent = index_pairs(taxonomy, taxonomy.implications)
        weights = []
        for scores in (S, -S):
            violations = [scores[left] + scores[right], scores[child] - scores[parent]]
            weights.append(sum((v.amax(0).relu().square().sum() for v in violations if len(v)), 0 * S.sum()))
        return torch.stack(weights) / S.square().sum()


def correlated_features(count, dim, seed=0):
    """Like a network's: off centre, with a decaying spectrum, and layer-normalised."""
    generator = torch.Generator().manual_seed(seed)
    causes = torch.randn(count, dim, generator=generator) / torch.arange(1, dim + 1) ** 0.7
    mixing = torch.randn(dim + 1, dim, generator=generator)
    return torch.nn.functional.layer_norm((causes @ mixing[1:] + mixing[0]).relu(), (dim,))


@pytest.fixture(scope="session")
def paper():
    return Paper


@pytest.fixture(scope="session")
def taxonomies():
    return TAXONOMIES


@pytest.fixture(scope="session")
def features():
    return correlated_features


@pytest.fixture(scope="session")
def problem():
    """Builds (layer, rows). Twelve dimensions: 8 anchors take anchor space, and 20 take feature space."""

    def build(taxonomy="tree", anchors=20, *, dim=12, rows=5, noise=0.1, delta=5.0, **options):
        layer = WarpLayer(TAXONOMIES[taxonomy], dim, delta, **options)
        (offsets,) = layer.parameters()
        offsets.data = noise * torch.randn(offsets.shape, generator=torch.Generator().manual_seed(1))
        sample = correlated_features(anchors + rows, dim)
        layer.set_anchors(sample[:anchors])
        return layer, sample[anchors:]

    return build


@pytest.fixture(params=[20, 8], ids=["feature_space", "anchor_space"])
def anchor_count(request):
    return request.param


@pytest.fixture(scope="session")
def row_errors():
    return lambda found, exact: (found.detach() - exact).norm(dim=1) / exact.norm(dim=1)


@pytest.fixture(autouse=True)
def small_groups_too(monkeypatch):
    """Sibling groups of three already take the path of large ones, so these small taxonomies use both."""
    monkeypatch.setattr(dense, "MOST_LISTED", 2)
