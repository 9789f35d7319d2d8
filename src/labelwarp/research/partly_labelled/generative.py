"""The losses of the two VAEs: M2 (section 4.2 of Ma and Zhang) and SHOT-VAE (Feng et al. 2020)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from labelwarp.research.losses import variational
from labelwarp.research.networks.generator import Generator
from labelwarp.research.partly_labelled.batch import Batch, Outputs

# SHOT-VAE's settings for CIFAR-100. Its ramps of 150 and 280 epochs are shares of the first 400.
_KL_WEIGHT = 1e-3
_KL_RAMP, _CONSISTENCY_RAMP = 0.375, 0.7
_LABELLED_MIXING, _UNLABELLED_MIXING = 0.1, 2.0


def ramp(maturity: float, length: float = 1.0) -> float:
    """Return a loss's weight, which rises from e⁻⁵ to one over the first `length` of the ramp."""
    return math.exp(-5 * (1 - min(1, maturity / length)) ** 2)


def negative_bounds(batch: Batch) -> Tensor:
    """−λ·ELBO_L − λ·ELBO_U."""
    learner, count = batch.learner, len(batch.model.classes)
    # While z is dear, the decoder learns to take the class from y, and not from z.
    kl_weight = 1 + (learner.initial_kl_weight - 1) * max(0.0, 1 - batch.maturity)

    def costs(view: Outputs, classes: Tensor) -> Tensor:
        normal = _standard_normal(batch, len(view.inputs))
        return batch.model.image_costs(
            view.inputs, view.features, classes, normal, learner.pixel_deviation, kl_weight
        )

    labelled = variational.labelled_bound(costs(batch.labelled, _one_hot(batch)[None])[0], count)
    view = batch.unlabelled
    if learner.exact_sum:
        every_class = torch.eye(count, device=view.logits.device)[:, None].expand(-1, len(view.logits), -1)
        cost = costs(view, every_class).T
    else:
        cost = costs(view, _drawn_classes(batch)[None])[0]
    unlabelled = variational.unlabelled_bound(cost, view.logits)
    return learner.weight * ramp(batch.maturity) * (labelled.mean() + unlabelled.mean())


def smooth_labelled(batch: Batch) -> Tensor:
    """SHOT-VAE on labelled images: its ELBO, and cross-entropy on mixtures of two images."""
    view, classes = batch.labelled, _one_hot(batch)
    partners = batch.tensor(batch.rng.permutation(len(classes)))
    generative, mixed_loss = _with_mixup(batch, view, classes, classes, partners, _LABELLED_MIXING)
    return generative + mixed_loss


def smooth_unlabelled(batch: Batch) -> Tensor:
    """SHOT-VAE on unlabelled images: the same, with its own predictions as the labels."""
    view = batch.unlabelled
    if batch.learner.optimal_match:
        partners = variational.optimal_match(_generator(batch).posterior(view.features))
    else:
        partners = batch.tensor(batch.rng.permutation(len(view.logits)))
    guesses = view.logits.detach().softmax(dim=1)
    generative, mixed_loss = _with_mixup(
        batch, view, _drawn_classes(batch), guesses, partners, _UNLABELLED_MIXING
    )
    return generative + ramp(batch.maturity, _CONSISTENCY_RAMP) * mixed_loss


def _with_mixup(
    batch: Batch, view: Outputs, decoded_as: Tensor, targets: Tensor, partners: Tensor, concentration: float
) -> tuple[Tensor, Tensor]:
    """The weighted generative terms, and the cross-entropy of the mixed images to the mixed `targets`."""
    generator, share = _generator(batch), float(batch.rng.beta(concentration, concentration))
    q = generator.posterior(view.features)

    def mix(values: Tensor) -> Tensor:
        return torch.lerp(values[partners].float(), values.float(), share).detach()

    mixed = batch.view(mix(view.inputs))
    q_mixed = generator.posterior(mixed.features)
    drift = (q_mixed.mean - mix(q.mean)).square() + (
        q_mixed.log_deviation.exp() - mix(q.log_deviation.exp())
    ).square()

    latents = q.sample(_standard_normal(batch, len(partners)))
    pixels = functional.binary_cross_entropy_with_logits(
        batch.model.decode(latents[None], decoded_as[None])[0],
        generator.decoder.target(view.inputs),
        reduction="sum",
    ) / len(partners)
    early, late = ramp(batch.maturity, _KL_RAMP), ramp(batch.maturity)
    information = early * math.log(targets.shape[1])  # that the class should carry, in nats
    divergences = (
        variational.gaussian_kl(q).mean()
        + (variational.categorical_kl(view.logits).mean() - information).abs()
    )
    generative = pixels + _KL_WEIGHT * early * (divergences + late * drift.sum(dim=1).mean())
    return batch.learner.weight * late * generative, functional.cross_entropy(mixed.logits, mix(targets))


def _generator(batch: Batch) -> Generator:
    assert batch.model.generator is not None
    return batch.model.generator


def _one_hot(batch: Batch) -> Tensor:
    return (
        batch.labels[:, None] == torch.arange(len(batch.model.classes), device=batch.labels.device)
    ).float()


def _drawn_classes(batch: Batch) -> Tensor:
    logits = batch.unlabelled.logits
    return variational.relaxed_class(logits, batch.tensor(batch.rng.gumbel(size=logits.shape)))


def _standard_normal(batch: Batch, count: int) -> Tensor:
    return batch.tensor(batch.rng.standard_normal((count, _generator(batch).latent)))
