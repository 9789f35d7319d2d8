from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist

from labelwarp.errors import LabelwarpError
from labelwarp.research.prototypes import tuning
from labelwarp.research.prototypes.prototypes import fit_prototypes, nearest_class_mean
from labelwarp.research.prototypes.scoring import Tuning
from labelwarp.taxonomy import Taxonomy, TaxonomyPrior


class LongTail:
    """Ten families of five Gaussian classes. Two of each family are rare; a few directions are very noisy."""

    def __init__(self):
        generator = np.random.default_rng(0)
        self.classes = [f"class {number}" for number in range(50)]
        self.taxonomy = Taxonomy(
            [(name, f"family {number // 5}") for number, name in enumerate(self.classes)]
        )
        means = generator.normal(size=(10, 64)).repeat(5, axis=0) + 0.7 * generator.normal(size=(50, 64))
        noise = np.where(np.arange(64) < 6, 4.0, 2.0)
        shots = np.tile([40, 40, 40, 1, 3], 10)
        self.labels, self.truth = np.arange(50).repeat(shots), np.arange(50).repeat(100)
        self.features = means[self.labels] + noise * generator.normal(size=(len(self.labels), 64))
        self.queries = means[self.truth] + noise * generator.normal(size=(len(self.truth), 64))
        self.rare = shots[self.truth] < 10
        self.flat = fit_prototypes(self.features, self.labels, self.classes, None, seed=0)
        self.with_prior = fit_prototypes(self.features, self.labels, self.classes, self.taxonomy, seed=0)

    def accuracy(self, scores):
        right = scores.argmax(axis=1) == self.truth
        return right[self.rare].mean(), right[~self.rare].mean()


@pytest.fixture(scope="module")
def tail():
    return LongTail()


def test_nearest_class_mean_is_minus_the_squared_distance(tail):
    means = [tail.features[tail.labels == label].mean(axis=0) for label in range(50)]
    scores = nearest_class_mean(tail.features, tail.labels, tail.queries[:20])
    np.testing.assert_allclose(scores, -cdist(tail.queries[:20], means, "sqeuclidean"), rtol=1e-5)


def test_scores_follow_the_documented_formula(tail):
    fitted, settings = tail.with_prior, tail.with_prior.settings
    assert settings.strength > 0 and settings.shrinkage < 1
    means = np.array([tail.features[tail.labels == label].mean(axis=0) for label in range(50)])
    shots, centre = np.bincount(tail.labels), means.mean(axis=0)
    covariance = np.cov(tail.features - means[tail.labels], rowvar=False)
    covariance *= 64 / np.trace(covariance)
    whiten = np.linalg.inv(sqrtm((1 - settings.shrinkage) * covariance + settings.shrinkage * np.eye(64)))
    names, rare = np.array(tail.classes), shots < 10
    known = dict(zip(names[~rare].tolist(), means[~rare], strict=True))
    prior = TaxonomyPrior(tail.taxonomy, known, strength=settings.strength)
    means[rare] = prior.prototypes(names[rare].tolist(), means[rare], shots[rare])
    cosines = 1 - cdist((tail.queries[:20] - centre) @ whiten, (means - centre) @ whiten, "cosine")
    offsets = np.where(rare, settings.correction_with_prior, settings.correction) / np.sqrt(shots)
    expected = (cosines + offsets) / settings.temperature
    np.testing.assert_allclose(fitted.logits(tail.queries[:20]), expected, atol=1e-3)


def test_rare_classes_gain_and_common_ones_keep_their_accuracy(tail):
    base_rare, base_common = tail.accuracy(nearest_class_mean(tail.features, tail.labels, tail.queries))
    flat_rare, flat_common = tail.accuracy(tail.flat.logits(tail.queries))
    rare, common = tail.accuracy(tail.with_prior.logits(tail.queries))
    assert flat_rare > base_rare + 0.08
    assert rare > flat_rare + 0.03
    assert min(common, flat_common) > base_common - 0.01


def test_probabilities_are_calibrated_on_fresh_images(tail):
    probabilities = tail.with_prior.probabilities(tail.queries)
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == tail.truth
    for rows in np.array_split(confidence.argsort(), 4):
        assert confidence[rows].mean() == pytest.approx(right[rows].mean(), abs=0.06)


def test_few_known_images_and_many_strangers_are_unlike_any_class(tail):
    def unlike(features):
        return np.mean(tail.with_prior.familiarity(features) < tail.with_prior.settings.unlike_below)

    cosines = 1 - cdist(tail.queries[:20], tail.with_prior.means, "cosine")
    np.testing.assert_allclose(tail.with_prior.familiarity(tail.queries[:20]), cosines.max(axis=1), atol=1e-6)
    assert 0.005 < unlike(tail.queries) < 0.04
    assert unlike(2 * np.random.default_rng(1).normal(size=(500, 64))) > 0.3


def test_trials_never_fit_on_their_queries_and_cut_every_common_class_once(tail):
    cut = []
    for split in tuning._splits(tail.labels, np.random.default_rng(0)):
        assert not set(split.kept) & set(split.queries)
        rare = sorted(label for label in set(tail.labels[split.queries]) if not split.common[label])
        assert np.bincount(tail.labels[split.kept])[rare].max() <= 5
        cut += rare
    assert sorted(cut) == [label for label in range(50) if label % 5 < 3]


def test_the_seed_decides_the_tuning(tail):
    def settings(seed):
        return fit_prototypes(tail.features, tail.labels, tail.classes, None, seed=seed).settings

    assert settings(0) == tail.flat.settings != settings(1)


@pytest.mark.parametrize("shots", [[1], [30], [1, 1], [30, 1], [10, 10], [12, 10, 1], [2, 3, 4], [10] * 12])
@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e4])
def test_tiny_data_sets_still_classify(shots, noise, scale):
    generator = np.random.default_rng(0)
    classes = [f"class {number}" for number in range(len(shots))]
    means, labels = generator.normal(size=(len(shots), 32)), np.arange(len(shots)).repeat(shots)
    features = scale * (means[labels] + noise * generator.normal(size=(len(labels), 32)))
    fitted = fit_prototypes(features, labels, classes, Taxonomy.flat(classes), seed=0)
    assert np.diag(fitted.probabilities(scale * means)).min() > 0.8


def test_too_little_data_gives_a_plain_cosine_classifier_and_says_so(caplog):
    features = np.array([[3.0, 0], [0, 1], [0, 3]])
    fitted = fit_prototypes(features, np.array([0, 1, 1]), ["a", "b"], None, seed=0)
    np.testing.assert_allclose(fitted.scores(np.array([[3.0, 4.0]])), [[0.6, 0.8]], rtol=1e-6)
    assert fitted.settings.unlike_below is None
    assert "not calibrated" in caplog.text


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (np.ones((2, 4)), [0, 0], "No training image shows 'b'"),
        (np.ones((2, 4)), [0, 2], "from 0 to 2, for 2 classes"),
        (np.ones((2, 4)), [0, 1, 1], r"\(2, 4\) and \(3,\)"),
        (np.full((2, 4), np.nan), [0, 1], "NaN"),
    ],
)
def test_bad_training_data_is_refused(features, labels, message):
    with pytest.raises(LabelwarpError, match=message):
        fit_prototypes(features, np.array(labels), ["a", "b"], None, seed=0)


@pytest.fixture
def moved(prototypes):
    return replace(prototypes, settings=Tuning(strength=4.0, correction=0.1, correction_with_prior=0.02))


def direction(fitted, vector):
    whitened = (vector - fitted.centre) @ fitted.whitening
    return whitened / np.linalg.norm(whitened)


def test_a_known_name_is_added_with_the_prior(zoo, moved):
    feature = zoo.features(zoo.images("lynx", 1))
    extended = moved.with_support(feature, ["Lynx"])
    common = {name: moved.means[row] for row, name in enumerate(moved.classes) if moved.shots[row] >= 10}
    (expected,) = TaxonomyPrior(zoo.taxonomy, common, strength=4.0).prototypes(
        ["lynx"], feature, np.array([1])
    )
    assert extended.classes == (*moved.classes, "Lynx")
    np.testing.assert_allclose(extended.head.directions[-1], direction(moved, expected), atol=1e-5)
    assert extended.head.offsets[-1] == pytest.approx(0.02)
    np.testing.assert_allclose(extended.scores(feature)[:, :-1], moved.scores(feature), atol=1e-6)


def test_an_unknown_name_is_added_plainly_with_a_note(zoo, moved, caplog):
    features = zoo.features(zoo.images("lynx", 4))
    extended = moved.with_support(features, ["linx"] * 4)
    np.testing.assert_allclose(
        extended.head.directions[-1], direction(moved, features.mean(axis=0)), atol=1e-5
    )
    assert extended.head.offsets[-1] == pytest.approx(0.05)
    assert "'linx' names no single node" in caplog.text and "'lynx'" in caplog.text


def test_another_spelling_replaces_the_class(zoo, prototypes, caplog):
    features = zoo.features(zoo.images("teapot", 2))
    replaced = prototypes.with_support(features, ["Snow leopard"] * 2)
    assert replaced.classes == prototypes.classes
    np.testing.assert_allclose(replaced.means[2], features.mean(axis=0), atol=1e-6)
    assert (replaced.shots[2], prototypes.shots[2]) == (2, 30)
    assert "replace what the model knew of 'snow_leopard'" in caplog.text


def test_two_spellings_of_one_class_are_refused(zoo, prototypes):
    with pytest.raises(LabelwarpError, match="'Lynx' and 'lynx' are one class"):
        prototypes.with_support(zoo.features(zoo.images("lynx", 2)), ["lynx", "Lynx"])


def test_groups_handle_several_parents_chains_and_inner_classes():
    edges = "dog canine,wolf canine,canine carnivore,carnivore animal,dog pet,cat pet,parrot pet,pet animal"
    more = [("parrot", "bird"), ("bird", "animal"), ("unused", "pet"), ("cat", "feline")]
    taxonomy = Taxonomy([tuple(edge.split()) for edge in edges.split(",")] + more)
    classes = ["dog", "wolf", "cat", "parrot", "bird"]
    groups = fit_prototypes(np.eye(5), np.arange(5), classes, taxonomy, seed=0).groups()
    assert list(groups.items()) == [("canine", [0, 1]), ("bird", [3, 4]), ("pet", [0, 2, 3])]
