"""The bounds of section 4.2 of Ma and Zhang, in nats an image. Pixels run from 0 to 1."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

_LEVELS = 255


class Posterior(NamedTuple):
    """q(z|x), equation 23. Both are (…, latent)."""

    mean: Tensor
    log_deviation: Tensor

    def sample(self, standard_normal: Tensor) -> Tensor:
        return self.mean + self.log_deviation.exp() * standard_normal


def gaussian_kl(q: Posterior) -> Tensor:
    """KL(q‖N(0, I)), equation 19. -> (…)"""
    return 0.5 * (q.mean.square() + (2 * q.log_deviation).exp() - 1 - 2 * q.log_deviation).sum(dim=-1)


def pairwise_kl(q: Posterior) -> Tensor:
    """KL(qᵢ‖qⱼ). -> (n, n)"""
    precision = (-2 * q.log_deviation).exp()
    second_moment = (2 * q.log_deviation).exp() + q.mean.square()
    quadratic = second_moment @ precision.T - 2 * q.mean @ (q.mean * precision).T
    log_volume = q.log_deviation.sum(dim=1)
    of_columns = 0.5 * (q.mean.square() * precision).sum(dim=1) + log_volume
    return 0.5 * (quadratic - q.mean.shape[1]) + of_columns - log_volume[:, None]


def categorical_kl(logits: Tensor) -> Tensor:
    """KL(q(y|x)‖uniform), equation 20. (n, classes) -> (n,)"""
    log_q = logits.log_softmax(dim=1)
    return (log_q.exp() * log_q).sum(dim=1) + math.log(logits.shape[1])


def pixel_cost(means: Tensor, pixels: Tensor, deviation: float) -> Tensor:
    """−log p(x|y, z), equation 18, as a bound for 8-bit pixels. (…, height, width, 3) -> (…)

    Each pixel is spread uniformly over its level, and the density's logarithm averaged in closed form.
    """
    squared = (means - pixels).square() + 1 / (12 * _LEVELS**2)
    normaliser = math.log(_LEVELS * deviation * math.sqrt(2 * math.pi))
    return (squared / (2 * deviation**2) + normaliser).sum(dim=(-3, -2, -1))


def labelled_bound(cost: Tensor, class_count: int) -> Tensor:
    """−ELBO_L, from an image's cost (n,) under its true class: that of its pixels and of z. -> (n,)"""
    return cost + math.log(class_count)


def unlabelled_bound(cost: Tensor, logits: Tensor) -> Tensor:
    """−ELBO_U = Σ_y q(y|x)·[−ELBO_L + log q(y|x)]. -> (n,)

    `cost` is (n, classes) for the exact sum, or (n,) under a class drawn from q(y|x). The entropy of q(y|x)
    raises the bound; the paper prints it with the other sign.
    """
    expected = cost if cost.ndim == 1 else (logits.softmax(dim=1) * cost).sum(dim=1)
    return expected + categorical_kl(logits)


def relaxed_class(logits: Tensor, gumbel: Tensor, temperature: float = 0.67) -> Tensor:
    """A differentiable draw from q(y|x), given standard Gumbel noise. All (n, classes)."""
    return ((logits + gumbel) / temperature).softmax(dim=1)


def optimal_match(q: Posterior) -> Tensor:
    """SHOT-VAE's partner of each image: the other one with the nearest posterior. -> (n,)"""
    with torch.no_grad():
        return pairwise_kl(q).fill_diagonal_(math.inf).argmin(dim=1)
