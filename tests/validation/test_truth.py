"""The range, the groups and the error rate."""

from dataclasses import replace

import numpy as np
import pytest

from labelwarp import LabelwarpError
from labelwarp.rows import unit
from labelwarp.validation.assessment import answer, assess
from labelwarp.validation.decision import DecisionRule
from labelwarp.validation.evaluation import score_answers
from labelwarp.validation.folds import make_folds
from labelwarp.validation.groups import Layouts, with_groups
from labelwarp.validation.selection import fit_head
from labelwarp.validation.shares import traffic, unmixed


def fit(data):
    return fit_head(data, "symmetric", compare=False)


def in_bursts(data, frames=3):
    features = data.features.repeat(frames, axis=0)
    features = unit(features + np.random.default_rng(0).normal(0, 0.004, features.shape)).astype(np.float32)
    repeated = replace(data, features=features, labels=data.labels.repeat(frames))
    return with_groups(repeated, np.full(len(features), -1))


@pytest.mark.parametrize("shots", [6, np.resize([12, 6, 3, 2, 1, 0], 24)], ids=["even", "long tail"])
def test_the_range_holds_the_accuracy_on_new_images(world, shots):
    held = 0
    for seed in range(20):
        fitted = fit(world.data(shots, named=True, seed=seed))
        low, high = assess(fitted).estimate
        held += low <= world.accuracy(fitted.head) <= high
        assert high - low < 30
    assert held >= 16


def test_the_range_lies_lower_for_photos_that_all_look_alike(world):
    fitted = fit(world.data(4))
    varied, alike = (
        assess(fitted).estimate,
        assess(replace(fitted, data=replace(fitted.data, variety=0))).estimate,
    )
    assert 1 < varied.low - alike.low < 5 and 1 < varied.high - alike.high < 5


def test_classes_without_labels_count_against_the_range(world):
    fitted = fit(world.data(np.resize([30, 30, 30, 0], 24)))
    found = assess(fitted)
    assert found.estimate.low < world.accuracy(fitted.head) < found.estimate.high
    assert found.estimate.high < 100 * np.mean(found.outcomes.likeliest == found.outcomes.truth)


@pytest.mark.parametrize("frames", [1, 3])
def test_one_photo_or_one_burst_a_class_cannot_tell(world, frames):
    found = assess(fit_head(in_bursts(world.data(1, named=True), frames)))
    assert found.estimate is None and set(found.gains.values()) == {None}
    assert found.labels_wanted == 3 * 24


def test_bursts_neither_flatter_nor_narrow_the_range(world):
    single = assess(fit(world.data(4))).estimate
    found = assess(fit(in_bursts(world.data(4))))
    assert found.duplicates.grouped == 2 * 4 * 24
    assert found.estimate == pytest.approx(single, abs=10)
    assert found.estimate.high - found.estimate.low > 0.9 * (single.high - single.low)


def test_a_group_is_never_on_both_sides(world):
    data = world.data(5, pool=np.arange(24))
    given = np.random.default_rng(0).integers(0, 9, len(data.labels))
    folds = make_folds(with_groups(data, given), seed=0)
    assert sorted(folds.rows) == list(range(120)) and folds.hidden[folds.fold, folds.rows].all()
    assert all(set(given[hidden]).isdisjoint(given[~hidden]) for hidden in folds.hidden)


def test_duplicates_across_classes_and_splits_are_found(world):
    data = world.data(4)
    data.features[[7, 95]] = data.features[[0, 40]]
    tested = np.arange(96) >= 94
    found = assess(fit(data.ignoring(tested)), np.where(tested, data.labels, -1)).duplicates
    assert np.array(found.across_classes[:2]).T.tolist() == [[0, 7]]
    assert np.array(found.across_splits[:2]).T.tolist() == [[95, 40]]


def test_the_test_part_only_scores(world):
    data, tested = world.data(6), np.arange(144) % 6 == 0
    scrambled = replace(data, features=np.where(tested[:, None], -data.features, data.features))
    first, second = (fit(with_groups(each.ignoring(tested), np.full(144, -1))) for each in (data, scrambled))
    np.testing.assert_array_equal(first.head.logits(world.test), second.head.logits(world.test))
    right = first.head.logits(data.features[tested]).argmax(axis=1) == np.arange(24)
    assert assess(first, np.where(tested, data.labels, -1)).test.accuracy == pytest.approx(
        100 * right.mean(), abs=0.01
    )


@pytest.mark.parametrize("most", [3, 10])
def test_about_the_allowed_share_of_answers_is_false(world, most):
    rates = []
    for seed in range(5):
        fitted = fit(world.data(6, seed=seed))
        rule = assess(fitted, max_error=most).rule
        decisions = answer(fitted.head, rule, world.test)[1]
        rates.append(score_answers(rule, decisions, world.test_truth).wrong_of_answered or 0)
    assert 0.4 * most < np.mean(rates) < 1.3 * most


def test_an_error_rate_that_the_labels_cannot_check_is_refused(world):
    with pytest.raises(LabelwarpError, match=r"0\.5% cannot be checked with 48.*at least 199"):
        assess(fit(world.data(2)), max_error=0.5)


@pytest.mark.parametrize(
    ("probabilities", "familiarity", "expected"),
    [
        ([0.1, 0.8, 0.05, 0.05], 1, "b"),
        ([0.5, 0.4, 0.05, 0.05], 1, "feline"),
        ([0.3, 0.2, 0.4, 0.1], 1, "carnivore"),
        ([0.2, 0.2, 0.2, 0.4], 1, None),
        ([1, 0, 0, 0], 0.4, None),
    ],
)
def test_the_answer_is_the_narrowest_that_is_likely_enough(probabilities, familiarity, expected):
    rule = DecisionRule(tuple("abcd"), {"feline": [0, 1], "carnivore": [0, 1, 2]}, 0.7, ood_threshold=0.5)
    (decision,) = rule.decide(rule.masses(np.array([probabilities])), np.array([familiarity]))
    assert rule.answers[decision] == expected


def test_strangers_are_unlike_any_class(world):
    fitted = fit(world.data(8))
    rule, strangers = assess(fitted).rule, np.random.default_rng(1).normal(size=(50, world.width))
    assert rule.is_unlike(fitted.head.in_distribution(strangers)).mean() > 0.8
    assert rule.is_unlike(fitted.head.in_distribution(world.test)).mean() < 0.02


@pytest.mark.parametrize(("alike", "groups"), [(0.0, 36), (0.7, 36), (0.0, None)])
def test_shots_of_one_object_join_by_their_layout(world, alike, groups):
    """Features differ from shot to shot. A class whose photos are all laid out `alike` stays apart."""
    rng, data = np.random.default_rng(0), world.data(np.resize([36, 36, 36] + [0] * 21, 24))
    objects = np.arange(108) // 3 if groups else np.arange(108)
    sketches = rng.normal(size=(108, 1024))[objects] + 0.7 * rng.normal(size=(108, 1024))
    sketches += alike * rng.normal(size=(3, 1024))[data.labels]
    found = with_groups(data, np.full(108, -1), Layouts(np.arange(108), sketches)).groups
    assert np.array_equal(found[:, None] == found, objects[:, None] == objects)


def test_the_shares_of_a_pool_are_corrected_for_confusions():
    confusion, shares = np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.2, 0.2, 0.6]]), [0.8, 0.15, 0.05]
    truth = np.arange(3).repeat([2, 5, 9])
    np.testing.assert_allclose(unmixed(shares @ confusion, confusion[truth], truth, 2000), shares, atol=1e-3)


def test_the_error_rate_is_for_the_mix_of_the_pool(world):
    fitted = fit(world.data(8, pool=np.r_[np.arange(world.count).repeat(5), np.full(400, 3)]))
    assert traffic(fitted).by_class[3] > 0.5 and traffic(fit(world.data(8))).by_class[3] < 0.05


def test_a_rule_that_answers_little_is_held_to_its_answers():
    """One photo in ten is answered at any threshold, and half of those falsely: 5% of all photos."""
    probabilities = np.where(np.arange(400)[:, None] < 40, [0.99, 0.01], [0.5, 0.5])
    rule = DecisionRule(("a", "b"), {}).for_error(0.1, probabilities, np.arange(400) % 2, np.ones(400))
    assert set(rule.decide(rule.masses(probabilities))) == {2}


def test_one_label_a_class_is_modest_unless_the_names_tell_the_classes_apart(world):
    def answers(data):
        fitted = fit(data)
        rule = assess(fitted).rule
        return score_answers(rule, answer(fitted.head, rule, world.test)[1], world.test_truth), fitted

    unnamed, fitted = answers(world.data(1))
    assert world.accuracy(fitted.head) < 70 and unnamed.wrong < 10
    named, _ = answers(replace(world.data(1), texts={"name": 0.3 * unit(world.means).astype(np.float32)}))
    assert named.specific > 5 * unnamed.specific
