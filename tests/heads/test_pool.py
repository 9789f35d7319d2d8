"""Scoring the pool, against the head itself, and the shortlist that many classes use."""

from dataclasses import replace

import numpy as np
import pytest

from labelwarp.heads.prototype.estimator import PrototypeEstimator
from labelwarp.heads.prototype.pool import PoolScorer, PoolSettings, Shortlist, surest


@pytest.fixture
def data(world):
    classes = np.arange(world.count)
    return world.data(3, pool=classes.repeat(40), coarse=classes, named=True)


@pytest.mark.parametrize("flat", [False, True])
def test_without_a_warp_the_scores_are_the_heads(world, data, flat):
    head = replace(PrototypeEstimator.default(data, "none"), flat=flat).fit(data)
    expected = head.logits(data.features[data.pool])
    family = np.arange(world.count) // world.siblings
    expected[-world.count :] -= 1e4 * (family[:, None] != family)
    scorer = PoolScorer(data, head)

    likeliest = scorer.likeliest(6).best(3)
    assert np.array_equal(np.sort(likeliest.classes), np.sort(np.argsort(expected)[:, -3:]))
    any_classes = np.random.default_rng(0).integers(world.count, size=(len(expected), 5))
    for found in (likeliest, scorer.of(any_classes)):
        np.testing.assert_allclose(found.logits, np.take_along_axis(expected, found.classes, 1), atol=2e-3)


def test_a_shortlist_keeps_the_gain_of_the_pool(world, data):
    usual = PrototypeEstimator.default(data)
    few = {"many_classes": 10, "shortlist": 8, "candidates": 4}
    short = replace(usual, pool=PoolSettings(**few), cautious_pool=replace(usual.cautious_pool, **few))
    with_all = world.accuracy(usual.fit(data))
    assert with_all > world.accuracy(usual.fit(data.ignoring(data.pool))) + 5
    assert world.accuracy(short.fit(data)) == pytest.approx(with_all, abs=1)


def test_each_class_keeps_its_surest_share():
    leads = np.array([5.0, -1, 3, 1, -4, 2, -3, 4])
    logits = np.c_[leads, np.zeros(8)]
    weights = (logits == logits.max(axis=1, keepdims=True)).astype(float)
    kept = surest(Shortlist(np.tile([0, 1], (8, 1)), logits), weights, 0.45)
    assert [sorted(leads[column > 0]) for column in kept.T] == [[3, 4, 5], [-4, -3]]
