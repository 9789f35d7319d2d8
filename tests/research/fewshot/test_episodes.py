import numpy as np
import pytest
from scipy.stats import chisquare

from labelwarp import LabelwarpError
from labelwarp.research.fewshot.episodes import EpisodeSampler, EpisodeShape

USUAL = EpisodeShape(5, 5, 15)


def sampler(counts):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    return EpisodeSampler(labels, "abcdefgh", "test"), labels


def test_episodes_hold_distinct_images_of_distinct_classes():
    episodes_of, labels = sampler([6, 9, 7, 30])
    episodes = episodes_of.sample(EpisodeShape(3, 2, 4), 500, np.random.default_rng(1))
    positions = np.concatenate([episodes.support, episodes.query], axis=2)
    assert (labels[positions] == episodes.classes[..., None]).all()
    assert all(len(set(episode.ravel())) == 18 for episode in positions)
    assert all(len(set(classes)) == 3 for classes in episodes.classes)


def test_every_image_is_as_likely_to_be_the_support():
    episodes = sampler([7] * 4)[0].sample(EpisodeShape(2, 1, 4), 7000, np.random.default_rng(2))
    assert chisquare(np.bincount(episodes.support[:, 0].ravel(), minlength=28)).pvalue > 0.001


def test_single_images_come_evenly_from_uneven_classes():
    images_of, labels = sampler([3, 30])
    classes, positions = images_of.sample_images(3000, np.random.default_rng(0))
    assert (labels[positions] == classes).all()
    assert chisquare(np.bincount(positions), 1500 / np.bincount(labels)[labels]).pvalue > 0.001


def test_short_classes_are_named_and_exactly_enough_passes():
    with pytest.raises(LabelwarpError, match=r"need 20 images .* d \(7\), e \(3\)\."):
        sampler([20, 20, 20, 7, 3])[0].fit(5, 5, 15, USUAL)
    assert sampler([20] * 5)[0].fit(5, 5, 15, USUAL) == USUAL


def test_too_few_classes():
    with pytest.raises(LabelwarpError, match="need 5 test classes, and there are 2"):
        sampler([20, 20])[0].fit(5, 5, 15, USUAL)


@pytest.mark.parametrize(
    ("counts", "shape"), [([9, 30, 12], (3, 5, 4)), ([2, 2], (2, 1, 1)), ([50] * 8, USUAL)]
)
def test_what_is_unset_fits_the_data(counts, shape):
    assert sampler(counts)[0].fit(None, None, None, USUAL) == shape
