"""R2D2 (Bertinetto et al. 2019): ridge regression onto one-hot labels."""

import torch
from torch import Tensor

from labelwarp.research.fewshot.heads.dual import dual_logits, one_hot_labels, regularised_gram
from labelwarp.research.fewshot.heads.precision import full_precision

PENALTY = 50.0


@full_precision
def ridge_head(support: Tensor, query: Tensor) -> Tensor:
    """logits = qXᵀ(XXᵀ + 50·I)⁻¹Y, with MetaOptNet's penalty and no bias."""
    labels = one_hot_labels(support).expand(len(support), -1, -1)
    # The `_ex` form skips the check for singular matrices, which would wait for the GPU.
    coefficients = torch.linalg.solve_ex(regularised_gram(support, PENALTY), labels).result
    return dual_logits(coefficients, support, query)
