"""Few-shot heads: differentiable classifiers that are fitted to the support set of each episode.

X holds an episode's n = ways·shots support rows, in class order.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from labelwarp.research.fewshot.crammer_singer import invert, solve_dual
from labelwarp.warp.solver import without_autocast

EpisodeHead = Callable[[Tensor, Tensor], Tensor]
"""(support (episodes, ways, shots, d), query (episodes, queries, d)) -> logits (episodes, queries, ways)."""
PENALTY = 50.0  # MetaOptNet's
COST = 0.1
STABILISER = 1.0
# The solver holds ways·n² numbers an episode. A CPU is fastest on what fits its cache, a GPU on few calls.
CPU_NUMBERS_AT_ONCE = 2**19
GPU_NUMBERS_AT_ONCE = 2**26


def full_precision(head: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Run a head in float32 at least: half precision cannot hold its differences of inner products."""

    @functools.wraps(head)
    def promoted(support: Tensor, query: Tensor, **options: float) -> Tensor:
        dtype = torch.promote_types(torch.promote_types(support.dtype, query.dtype), torch.float32)
        with without_autocast(support.device):
            return head(support.to(dtype), query.to(dtype), **options)

    return promoted


def regularised_gram(support: Tensor, strength: float) -> Tensor:
    """XXᵀ + strength·I: (episodes, n, n)."""
    rows = support.flatten(1, 2)
    identity = torch.eye(rows.shape[1], dtype=rows.dtype, device=rows.device)
    return torch.baddbmm(identity, rows, rows.mT, beta=strength)


def one_hot_labels(support: Tensor) -> Tensor:
    """Y: (n, ways)."""
    _, ways, shots, _ = support.shape
    identity = torch.eye(ways, dtype=support.dtype, device=support.device)
    return identity.unsqueeze(1).expand(ways, shots, ways).flatten(0, 1)


def dual_logits(coefficients: Tensor, support: Tensor, query: Tensor) -> Tensor:
    """qXᵀA for dual coefficients A (episodes, n, ways): (episodes, queries, ways)."""
    weights = coefficients.mT @ support.flatten(1, 2)
    return query @ weights.mT


@full_precision
def proto_head(support: Tensor, query: Tensor) -> Tensor:
    """ProtoNet (Snell et al. 2017): logit_k = −‖q − c_k‖²/d for the class means c (equations 14 and 15)."""
    dim = query.shape[-1]
    centres = support.mean(dim=2)
    # A norm is one pass over the queries; squaring them first would copy them.
    query_norms = torch.linalg.vector_norm(query, dim=-1, keepdim=True).square()
    norms = query_norms + centres.square().sum(dim=-1).unsqueeze(1)
    return torch.baddbmm(norms, query, centres.mT, beta=-1 / dim, alpha=2 / dim)


@full_precision
def ridge_head(support: Tensor, query: Tensor) -> Tensor:
    """R2D2 (Bertinetto et al. 2019): ridge regression with no bias. logits = qXᵀ(XXᵀ + 50·I)⁻¹Y."""
    coefficients = invert(regularised_gram(support, PENALTY)) @ one_hot_labels(support)
    return dual_logits(coefficients, support, query)


@full_precision
def svm_head(support: Tensor, query: Tensor, cost: float = COST) -> Tensor:
    """MetaOptNet (Lee et al. 2019): the Crammer-Singer multi-class SVM.

    logits = qXᵀA, where A minimises ½tr(Aᵀ(XXᵀ + I)A) − ⟨Y, A⟩ with A ≤ cost·Y and zero row sums.
    """
    labels = one_hot_labels(support).T.contiguous()
    ways, rows = labels.shape
    numbers = CPU_NUMBERS_AT_ONCE if support.is_cpu else GPU_NUMBERS_AT_ONCE
    grams = regularised_gram(support, STABILISER).split(max(1, numbers // (ways * rows**2)))
    coefficients = torch.cat([solve_dual(gram, labels, cost) for gram in grams])
    return dual_logits(coefficients.mT, support, query)


HEADS: dict[str, EpisodeHead] = {"proto": proto_head, "ridge": ridge_head, "svm": svm_head}


def make_head(name: str, cost: float) -> EpisodeHead:
    """Look a head up by its name. Only the SVM has a cost."""
    return functools.partial(svm_head, cost=cost) if name == "svm" else HEADS[name]
