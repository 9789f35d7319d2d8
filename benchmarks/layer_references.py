"""What the warping layer is measured on, and what it is measured against."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from labelwarp.taxonomy import Taxonomy
from labelwarp.warp import WarpLayer
from labelwarp.warp.solver import warp
from labelwarp.warp.spaces import FeatureSpace

ROWS, ANCHORS, NODES, DELTA, TOLERANCE = 400, 500, 150, 20.0, 1e-4
CONVERGED_STEPS = 40
CLARABEL_CAP_S = 8.0


def tree(nodes: int, children: int = 3) -> Taxonomy:
    return Taxonomy([(f"n{node}", f"n{(node - 1) // children}") for node in range(1, nodes)])


def layer_on(anchors: Tensor, taxonomy: Taxonomy, steps: int = 10) -> WarpLayer:
    """A layer whose S has left its start, as in training."""
    layer = WarpLayer(taxonomy, anchors.shape[1], DELTA, steps)
    (offsets,) = layer.parameters()
    torch.nn.init.normal_(offsets, std=1e-3, generator=torch.Generator().manual_seed(0))
    layer.to(anchors.device).set_anchors(anchors)
    return layer


def converged(layer: WarpLayer) -> WarpLayer:
    exact = copy.deepcopy(layer).double()
    exact.steps = CONVERGED_STEPS
    return exact


def worst_error(found: Tensor, exact: Tensor) -> float:
    return float(((found - exact).norm(dim=1) / exact.norm(dim=1)).max().detach())


def training_call(forward: Callable[[Tensor], Tensor], layer: WarpLayer, h: Tensor) -> Callable[[], Tensor]:
    """Forward and backward, to the rows and to S. The call returns the rows' gradient."""
    h = h.detach().requires_grad_()
    upstream = h.detach().roll(1, dims=0)
    return lambda: torch.autograd.grad(forward(h), [h, *layer.parameters()], upstream)[0]


def bare_products(layer: WarpLayer, h: Tensor, *, folded: bool) -> Callable[[], object]:
    """The matrix products of one forward pass, into buffers that exist already, and nothing else.

    In anchor space, a trainable S costs two products that folding it into constants removes.
    """
    batch, (count, dim) = len(h), layer.anchors.shape
    if count >= dim:
        shapes = [(batch, dim, dim)] * 2 + [(batch, dim, count)]
        shapes += [(batch, count, dim), (batch, dim, count)] * layer.steps
    else:
        shapes = [(batch, dim, count), (batch, count, dim)] + [(batch, count, count)] * layer.steps
        shapes += [] if folded else [(count, count, count), (batch, count, count)]
    operands = {
        (m, k, n): [torch.randn(size, device=h.device) for size in ((m, k), (k, n), (m, n))]
        for m, k, n in shapes
    }
    return lambda: [torch.mm(left, right, out=out) for left, right, out in map(operands.__getitem__, shapes)]


def hinge_weights(layer: WarpLayer) -> Tensor:
    """c₊/nρ and c₋/nρ."""
    return layer.classes(layer.anchors.dtype) / (len(layer.anchors) * layer.delta)


def unrolled(layer: WarpLayer) -> Callable[[Tensor], Tensor]:
    """The direct way: factor the preconditioner, take ten feature-space steps, and let autograd follow."""
    anchors = layer.anchors
    gram, identity = anchors.T @ anchors, torch.eye(layer.dim, device=anchors.device)

    def forward(h: Tensor) -> Tensor:
        positive, negative = hinge_weights(layer) / 2
        upper = torch.linalg.cholesky(identity + (positive + negative) * gram, upper=True)
        whitening = torch.linalg.solve_triangular(upper, identity, upper=True)
        return warp(FeatureSpace(positive - negative, whitening, anchors @ whitening), h, 10)

    return forward


class Clarabel:
    """cvxpy, one row a call. It gets the reduced objective: the literal one has millions of constraints."""

    def __init__(self, layer: WarpLayer, h: Tensor) -> None:
        import cvxpy as cp

        positive, negative = hinge_weights(layer).tolist()
        self._rows = h.double().cpu().numpy()
        self._r, self._h = cp.Variable(layer.dim), cp.Parameter(layer.dim)
        above, below = (cp.Variable(len(layer.anchors)) for _ in range(2))
        objective = (
            cp.sum_squares(self._r) + positive * cp.sum_squares(above) + negative * cp.sum_squares(below)
        )
        margins = layer.anchors.double().cpu().numpy() @ self._r
        constraints = [margins == above - below, above >= 0, below >= 0, self._r @ self._h == layer.dim]
        self._problem = cp.Problem(cp.Minimize(objective), constraints)
        self._solutions: list[object] = []
        self.capped = False

    def __call__(self) -> None:
        self._h.value = self._rows[len(self._solutions)]
        self._problem.solve(solver="CLARABEL", time_limit=CLARABEL_CAP_S)
        self.capped |= self._problem.status != "optimal"
        self._solutions.append(self._r.value)

    def solutions(self) -> Tensor:
        return torch.tensor(np.array(self._solutions))
