import networkx as nx
import numpy as np
import pytest

from labelwarp import LabelwarpError
from labelwarp.taxonomy import Taxonomy, TaxonomyPrior
from labelwarp.taxonomy.prior import prior_weight

ANIMALS = Taxonomy(
    [("dog", "pet"), ("dog", "canine"), ("cat", "pet"), ("wolf", "canine"), ("fox", "canine")]
    + [(group, "animal") for group in ("pet", "canine", "fish")]
    + [("oak", "tree")],
    equivalences=[("cat", "kitty")],
)
MEANS = dict(zip(["dog", "wolf", "fish", "pet"], np.random.default_rng(0).normal(size=(4, 70)), strict=True))


def conditioned(nodes, observed, values, noise):
    """Dense Gaussian conditioning. Differences along edges have unit variance, and the level is vague."""
    graph = nx.Graph(ANIMALS.implications)
    order = sorted(nx.node_connected_component(graph, "animal"))
    covariance = np.linalg.pinv(nx.laplacian_matrix(graph.subgraph(order), order).toarray()) + 1e6
    a, b = [order.index(name) for name in nodes], [order.index(name) for name in observed]
    gain = np.linalg.solve(covariance[np.ix_(b, b)] + np.diag(noise), covariance[np.ix_(b, a)]).T
    return gain @ values, np.diag(covariance[np.ix_(a, a)] - gain @ covariance[np.ix_(b, a)])


def test_the_posterior_is_gaussian_conditioning():
    nodes = ["fox", "kitty", "dog", "animal", "fox"]
    mean, variance = TaxonomyPrior(ANIMALS, MEANS, smoothing=0.4).posterior(nodes)
    expected_mean, expected_variance = conditioned(nodes, MEANS, np.stack([*MEANS.values()]), [0.4] * 4)
    np.testing.assert_allclose(mean, expected_mean, atol=1e-5)
    np.testing.assert_allclose(variance, expected_variance, atol=1e-5)


@pytest.mark.parametrize("shots", [1, 5])
def test_a_prototype_is_the_posterior_given_its_support_too(shots):
    support = np.ones((1, 70))
    values = np.concatenate([np.stack([*MEANS.values()]), support])
    expected, _ = conditioned(["fox"], [*MEANS, "fox"], values, [0.3] * 4 + [2.0 / shots])
    found = TaxonomyPrior(ANIMALS, MEANS, strength=2.0).prototypes(["fox"], support, shots)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_no_support_gives_the_prior_and_no_relatives_gives_the_support():
    prior = TaxonomyPrior(ANIMALS, MEANS)
    mean, variance = prior.posterior(["fox", "oak"])
    found = prior.prototypes(["fox", "oak"], np.array([[np.nan] * 70, [3.0] * 70]), np.array([0, 2]))
    assert variance[1] == np.inf
    assert not mean[1].any()
    np.testing.assert_array_equal(found, [mean[0], [3.0] * 70])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("variance", "shots", "strength", "weight"),
    [(1.5, 2, 1, 0.25), (1.5, 0, 1, 1), (1.5, 0, 0, 1), (1.5, 2, 0, 0), (np.inf, 2, 1, 0), (np.inf, 0, 0, 0)],
)
def test_the_weight_at_its_limits(variance, shots, strength, weight):
    assert prior_weight(variance, shots, strength) == weight


def test_a_large_star_has_its_closed_form():
    taxonomy = Taxonomy((f"c{number}", "root") for number in range(20_000))
    means = {f"c{number}": np.array([float(number)]) for number in range(100)}
    mean, variance = TaxonomyPrior(taxonomy, means).posterior([f"c{n}" for n in range(500, 600)])
    np.testing.assert_allclose(mean, 49.5)
    np.testing.assert_allclose(variance, 1 + 1.3 / 100)


@pytest.mark.parametrize(
    ("means", "options", "message"),
    [
        ({"dgo": np.ones(2)}, {}, "no node 'dgo'. Did you mean 'dog'"),
        ({}, {}, "at least one"),
        ({"dog": np.ones(2), "cat": np.ones(3)}, {}, "one length"),
        ({"dog": np.array([np.nan])}, {}, "dog are not finite"),
        (MEANS, {"strength": -1}, "strength"),
        (MEANS, {"smoothing": 0}, "smoothing"),
    ],
)
def test_bad_input_is_named(means, options, message):
    with pytest.raises(LabelwarpError, match=message):
        TaxonomyPrior(ANIMALS, means, **options)
