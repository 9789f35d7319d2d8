import itertools
import math

import pytest
import torch
from torch.distributions import Bernoulli, Categorical, Independent, Normal, kl_divergence
from torch.testing import assert_close

from labelwarp.research.losses import labels, variational


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def q():
    return variational.Posterior(torch.randn(5, 3).double(), torch.randn(5, 3).double() / 2)


@pytest.fixture
def logits():
    return 2 * torch.randn(5, 4).double()


def gaussian(mean, log_deviation):
    return Independent(Normal(mean, log_deviation.exp()), 1)


def test_the_divergences_are_those_of_torch_distributions(q, logits):
    zeros = torch.zeros_like(q.mean)
    assert_close(variational.gaussian_kl(q), kl_divergence(gaussian(*q), gaussian(zeros, zeros)))
    pairs = kl_divergence(gaussian(*(part[:, None] for part in q)), gaussian(*(part[None] for part in q)))
    assert_close(variational.pairwise_kl(q), pairs)
    assert variational.optimal_match(q).tolist() == pairs.argsort(dim=1)[:, 1].tolist()
    uniform = Categorical(logits=torch.zeros_like(logits))
    assert_close(variational.categorical_kl(logits), kl_divergence(Categorical(logits=logits), uniform))


def test_the_unlabelled_bound_is_the_sum_over_classes_with_the_entropy(q, logits):
    costs, expected = torch.rand(5, 4).double(), torch.zeros(5).double()
    prior = gaussian(torch.zeros(3).double(), torch.zeros(3).double())
    for label, weight in enumerate(logits.softmax(1).T):
        elbo = -costs[:, label] + math.log(1 / 4) - kl_divergence(gaussian(*q), prior)
        assert_close(variational.labelled_bound(costs[:, label] + variational.gaussian_kl(q), 4), -elbo)
        expected += weight * (elbo - weight.log())
    assert_close(variational.unlabelled_bound(costs + variational.gaussian_kl(q)[:, None], logits), -expected)


def test_the_pixel_cost_tightly_bounds_the_probability_of_the_level():
    means, pixels = torch.rand(4, 2, 2, 3).double(), torch.randint(256, (4, 2, 2, 3)).double() / 255
    density = Normal(means, 0.2)
    exact = -(density.cdf(pixels + 0.5 / 255) - density.cdf(pixels - 0.5 / 255)).log().sum(dim=(1, 2, 3))
    slack = variational.pixel_cost(means, pixels, 0.2) - exact
    assert ((slack >= 0) & (slack < 0.01)).all()


def test_the_semantic_loss_is_that_of_enumerating_the_outputs(logits):
    one_hot = [state for state in itertools.product([0.0, 1.0], repeat=4) if sum(state) == 1]
    chances = sum(
        Bernoulli(logits=logits).log_prob(torch.tensor(state).double()).sum(1).exp() for state in one_hot
    )
    assert_close(labels.semantic_loss(logits), -chances.log().mean())


def test_agreement_is_a_divergence_from_the_fixed_clean_view_plus_its_entropy(logits):
    clean, distorted = logits.requires_grad_(), torch.randn_like(logits)
    p = Categorical(logits=clean)
    expected = kl_divergence(p, Categorical(logits=distorted)).mean() + 0.2 * p.entropy().mean()
    assert_close(labels.agreement_loss(clean, distorted, 0.2), expected)
    assert not torch.autograd.grad(labels.agreement_loss(clean, distorted, 0.0), clean)[0].any()


def test_a_coarse_label_costs_the_summed_probability_of_its_classes():
    logits, allowed = torch.tensor([[0.5, 0.2, 0.3]]).log(), torch.tensor([[True, True, False]])
    assert labels.coarse_loss(logits, allowed).item() == pytest.approx(-math.log(0.7))


def test_only_confident_guesses_teach_and_they_are_sharpened():
    logits, guesses = torch.tensor([[0.5, 0.5], [0.25, 0.75]]).log(), torch.tensor([[0.6, 0.4], [0.75, 0.25]])
    expected = -(0.9 * math.log(0.25) + 0.1 * math.log(0.75)) / 2
    assert labels.pseudo_label_loss(logits, guesses, 0.7, 0.5).item() == pytest.approx(expected)
