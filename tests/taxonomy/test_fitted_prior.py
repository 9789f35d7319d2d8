import numpy as np
import pytest

from labelwarp import Taxonomy
from labelwarp.taxonomy.fitted_prior import fit_variances, fitted_posterior, shared_nodes

PATHS = [(f"order{leaf // 12}", f"family{leaf // 3}", f"leaf{leaf}") for leaf in range(96)]
TAXONOMY = Taxonomy.from_paths([*PATHS, ("stranger",)])
LEAVES = [path[-1] for path in PATHS]


@pytest.fixture(scope="module")
def means():
    """Steps of variance 1 for a leaf, 2 for a family and 0.5 for an order."""
    rng = np.random.default_rng(0)
    steps = ((1, 1.0), (3, 2.0), (12, 0.5))
    return sum(rng.normal(0, variance**0.5, (96 // size, 300)).repeat(size, 0) for size, variance in steps)


def test_the_fit_recovers_each_levels_variance(means):
    assert fit_variances(shared_nodes(TAXONOMY, LEAVES), means)[:2] == pytest.approx([2, 0.5], rel=0.15)


@pytest.mark.parametrize("telling", [True, False])
def test_texts_count_as_far_as_they_tell_of_the_means(telling):
    rng = np.random.default_rng(1)
    traits = rng.normal(size=(96, 4))
    means = traits @ rng.normal(size=(4, 300)) + rng.normal(size=(96, 300))
    texts = 5 + (traits if telling else rng.normal(size=traits.shape))
    known = dict(zip(LEAVES[:80], means[:80], strict=True))
    errors = [
        np.square(fitted_posterior(Taxonomy.flat(LEAVES), known, LEAVES, given)[0] - means)[80:].mean()
        for given in (None, texts)
    ]
    assert errors[1] < 0.4 * errors[0] if telling else errors[1] == pytest.approx(errors[0], rel=0.03)


@pytest.mark.parametrize("leaf", [0, 50])  # unseen, and trained
def test_a_class_is_predicted_from_the_other_training_classes(means, leaf):
    mean, variance = fitted_posterior(
        TAXONOMY, dict(zip(LEAVES[1:], means[1:], strict=True)), [*LEAVES, "stranger"]
    )
    centred = means - means[1:].mean(axis=0)
    family, order = fit_variances(shared_nodes(TAXONOMY, LEAVES[1:]), centred[1:])[:2]
    numbers = np.arange(96)
    kernel = np.eye(96) + sum(
        step * np.equal.outer(numbers // size, numbers // size) for size, step in ((3, family), (12, order))
    )
    others = np.setdiff1d(numbers, [0, leaf])
    weights = np.linalg.solve(kernel[np.ix_(others, others)], kernel[others, leaf])
    np.testing.assert_allclose(mean[leaf] - means[1:].mean(axis=0), weights @ centred[others], atol=1e-6)
    assert variance[leaf] == pytest.approx(kernel[leaf, leaf] - weights @ kernel[others, leaf])
    assert variance[-1] == np.inf
