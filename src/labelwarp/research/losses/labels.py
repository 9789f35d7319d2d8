"""Losses on logits (n, classes) whose labels are coarse, guessed or absent. Each is a mean over the batch."""

import math

from torch import Tensor
from torch.nn import functional


def coarse_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Ours: −log of the summed probability of the classes that each label allows, a mask (n, classes)."""
    return (logits.logsumexp(dim=1) - logits.masked_fill(~allowed, -math.inf).logsumexp(dim=1)).mean()


def pseudo_label_loss(logits: Tensor, guesses: Tensor, confidence: float, temperature: float) -> Tensor:
    """Cross-entropy to the sharpened probabilities `guesses`, for the images where they are confident."""
    targets = (guesses.log() / temperature).softmax(dim=1)
    confident = guesses.amax(dim=1) >= confidence
    return (functional.cross_entropy(logits, targets, reduction="none") * confident).mean()


def agreement_loss(clean: Tensor, distorted: Tensor, sharpening: float) -> Tensor:
    """Ours: KL(p ‖ p′) + sharpening·H(p), for the predictions p and p′ of two views. The KL holds p fixed."""
    log_p = clean.log_softmax(dim=1)
    divergence = functional.kl_div(
        distorted.log_softmax(dim=1), log_p.detach(), reduction="batchmean", log_target=True
    )
    return divergence - sharpening * (log_p.exp() * log_p).sum(dim=1).mean()


def semantic_loss(logits: Tensor) -> Tensor:
    """Xu et al. 2018: −log of the probability that exactly one of independent sigmoid outputs is on."""
    return (functional.softplus(logits).sum(dim=1) - logits.logsumexp(dim=1)).mean()
