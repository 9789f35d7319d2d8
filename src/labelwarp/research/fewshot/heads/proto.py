"""ProtoNet (Snell et al. 2017): the nearest class mean."""

import torch
from torch import Tensor

from labelwarp.research.fewshot.heads.precision import full_precision


@full_precision
def proto_head(support: Tensor, query: Tensor) -> Tensor:
    """logit_k = −‖q − c_k‖²/d, with c_k the mean of class k (equations 14 and 15)."""
    dim = query.shape[-1]
    centres = support.mean(dim=2)
    # A norm is one pass over the queries; squaring them first would copy them.
    query_norms = torch.linalg.vector_norm(query, dim=-1, keepdim=True).square()
    norms = query_norms + centres.square().sum(dim=-1).unsqueeze(1)
    return torch.baddbmm(norms, query, centres.mT, beta=-1 / dim, alpha=2 / dim)
