"""MetaOptNet's head (Lee et al. 2019): the Crammer-Singer multi-class SVM."""

import torch
from torch import Tensor

from labelwarp.research.fewshot.heads.crammer_singer import solve_dual
from labelwarp.research.fewshot.heads.dual import dual_logits, one_hot_labels, regularised_gram
from labelwarp.research.fewshot.heads.precision import full_precision

COST = 0.1
STABILISER = 1.0

# The solver holds ways·n² numbers an episode. A CPU is fastest on what fits its cache, a GPU on few calls.
CPU_NUMBERS_AT_ONCE = 2**19
GPU_NUMBERS_AT_ONCE = 2**26


@full_precision
def svm_head(support: Tensor, query: Tensor) -> Tensor:
    """logits = qXᵀA, where A minimises ½tr(Aᵀ(XXᵀ + I)A) − ⟨Y, A⟩ with A ≤ 0.1·Y and zero row sums."""
    labels = one_hot_labels(support).T.contiguous()
    ways, rows = labels.shape
    numbers = CPU_NUMBERS_AT_ONCE if support.is_cpu else GPU_NUMBERS_AT_ONCE
    grams = regularised_gram(support, STABILISER).split(max(1, numbers // (ways * rows**2)))
    coefficients = torch.cat([solve_dual(gram, labels, COST) for gram in grams])
    return dual_logits(coefficients.mT, support, query)
