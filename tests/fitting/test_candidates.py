"""Scoring the pool, against the head itself, and the shortlist that many classes use."""

from dataclasses import replace

import numpy as np
import pytest

from labelwarp.fitting import training
from labelwarp.fitting.candidates import PoolScorer
from labelwarp.fitting.prior import class_prior
from labelwarp.fitting.training import Settings, train


@pytest.fixture
def evidence(world):
    classes = np.arange(world.count)
    return world.evidence(3, pool=classes.repeat(40), coarse=classes, named=True)


@pytest.mark.parametrize("flat", [False, True])
def test_without_a_warp_the_scores_are_the_heads(world, evidence, flat):
    head = train(evidence, class_prior(evidence), "none").head(
        replace(Settings.usual(evidence, "none"), flat=flat)
    )
    expected = head.logits(evidence.features[evidence.pool])
    family = np.arange(world.count) // world.siblings
    expected[-world.count :] -= 1e4 * (family[:, None] != family)
    scorer = PoolScorer(evidence, head)

    likeliest = scorer.likeliest(6).best(3)
    assert np.array_equal(np.sort(likeliest.classes), np.sort(np.argsort(expected)[:, -3:]))
    any_classes = np.random.default_rng(0).integers(world.count, size=(len(expected), 5))
    for found in (likeliest, scorer.of(any_classes)):
        np.testing.assert_allclose(found.logits, np.take_along_axis(expected, found.classes, 1), atol=2e-3)


def test_a_shortlist_keeps_the_gain_of_the_pool(world, evidence, monkeypatch):
    def accuracy(given):
        return world.accuracy(train(given, class_prior(given), "symmetric").head(Settings.usual(given)))

    without_pool, with_all = accuracy(evidence.ignoring(evidence.pool)), accuracy(evidence)
    for name, value in {"_MANY_CLASSES": 10, "_SHORTLIST": 8, "_CANDIDATES": 4}.items():
        monkeypatch.setattr(training, name, value)
    assert with_all > without_pool + 5
    assert accuracy(evidence) == pytest.approx(with_all, abs=1)
