import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.linear_model import Ridge

from labelwarp import Taxonomy, TaxonomyPrior
from labelwarp.research.evaluation.nearest_mean import Labelled
from labelwarp.research.evaluation.scorer import paired_difference
from labelwarp.research.fewshot.accuracy import EpisodePrior, episode_accuracies, zero_shot_accuracies
from labelwarp.research.fewshot.all_way import probe_violations
from labelwarp.research.fewshot.episodes import EpisodeSampler, EpisodeShape
from labelwarp.research.fewshot.heads import HEADS
from labelwarp.taxonomy.metrics import violation_rates

RNG = np.random.default_rng(0)
NAMES = list("abcdef")
LABELS = np.repeat(np.arange(6), 12)
CENTRES = RNG.normal(size=(6, 8))
FEATURES = CENTRES[LABELS] + 1.5 * RNG.normal(size=(72, 8))
EPISODES = EpisodeSampler(LABELS, NAMES, "test").sample(EpisodeShape(3, 2, 5), 40, RNG)
TAXONOMY = Taxonomy([*((name, f"pair{index // 2}") for index, name in enumerate(NAMES))])
PRIOR = TaxonomyPrior(TAXONOMY, {"a": CENTRES[0], "c": CENTRES[2]}, strength=3.0)


def by_hand(prototypes_of):
    accuracies = []
    for classes, support, query in zip(*EPISODES, strict=True):
        prototypes = prototypes_of([NAMES[label] for label in classes], FEATURES[support].mean(axis=1))
        nearest = np.linalg.norm(FEATURES[query][:, :, None] - prototypes, axis=3).argmin(axis=2)
        accuracies.append(100 * (nearest == np.arange(3)[:, None]).mean())
    return accuracies


def test_episode_accuracy_is_that_of_the_nearest_support_mean():
    found = episode_accuracies(torch.tensor(FEATURES), EPISODES, HEADS["proto"])
    np.testing.assert_allclose(found, by_hand(lambda _, means: means))


def test_with_the_prior_it_is_that_of_the_public_prototypes():
    mean, variance = PRIOR.posterior(NAMES)
    found = episode_accuracies(
        torch.tensor(FEATURES), EPISODES, HEADS["proto"], EpisodePrior(torch.tensor(mean), variance), 3.0
    )
    np.testing.assert_allclose(found, by_hand(lambda names, means: PRIOR.prototypes(names, means, 2)))
    assert (found != episode_accuracies(torch.tensor(FEATURES), EPISODES, HEADS["proto"])).any()


def test_zero_shot_uses_the_prior_means_alone():
    found = zero_shot_accuracies(
        torch.tensor(FEATURES), EPISODES, EpisodePrior(torch.tensor(CENTRES), np.ones(6))
    )
    np.testing.assert_allclose(
        found, by_hand(lambda names, _: CENTRES[[NAMES.index(name) for name in names]])
    )


def test_the_paired_interval_is_the_t_tests():
    reference = RNG.normal(60, 10, 2000)
    samples = reference + RNG.normal(1, 5, 2000)
    low, high = stats.ttest_rel(samples, reference).confidence_interval()
    expected = {"mean": (low + high) / 2, "interval": (high - low) / 2}
    assert paired_difference(samples, reference) == pytest.approx(expected, abs=0.006)


def test_the_probe_obeys_exclusions_on_its_classes_and_breaks_them_on_a_mixture():
    gallery = Labelled(np.eye(6)[LABELS], LABELS)
    assert probe_violations(gallery, np.eye(6), NAMES, TAXONOMY)["exclusions"] == 0
    assert probe_violations(gallery, np.array([[2.0, 2, 0, 0, 0, 0]]), NAMES, TAXONOMY)["exclusions"] > 0


def test_leaving_a_class_out_equals_a_prior_that_never_saw_it():
    taxonomy = Taxonomy([("a", "x"), ("b", "x"), ("c", "x"), ("d", "y")])
    means = dict(zip("abd", CENTRES, strict=False))
    found = TaxonomyPrior(taxonomy, means).posterior_from_relatives(list("abcd"))
    for name, mean, variance in zip("abcd", *found, strict=True):
        others = {other: vector for other, vector in means.items() if other != name}
        expected = TaxonomyPrior(taxonomy, others).posterior([name])
        np.testing.assert_allclose(mean, expected[0][0], atol=1e-9)
        assert variance == pytest.approx(expected[1][0])


@pytest.mark.parametrize("dim", [8, 100])
def test_the_probe_is_a_ridge_regression_for_each_node(dim):
    features = np.random.default_rng(1).normal(size=(72, dim))
    targets = np.array(
        [
            [1 if node in (NAMES[label], f"pair{label // 2}") else -1 for node in TAXONOMY.nodes]
            for label in LABELS
        ]
    )
    ridge = Ridge(alpha=0.1 * features.var(axis=0).sum()).fit(features, targets)
    queries = 3 * np.random.default_rng(2).normal(size=(200, dim))
    expected = violation_rates(TAXONOMY, ridge.predict(queries))
    assert probe_violations(Labelled(features, LABELS), queries, NAMES, TAXONOMY) == pytest.approx(
        expected, abs=1e-3
    )
