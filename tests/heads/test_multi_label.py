"""The multi-label head, average precision, and the guarantee of the relations."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import average_precision_score

from labelwarp import Taxonomy
from labelwarp.heads.data import UNLABELLED, TrainingData
from labelwarp.heads.multi_label import MultiLabelEstimator, MultiLabelHead, rate_shift, ridge_weights
from labelwarp.heads.prototype.metric import NoWarp
from labelwarp.model_file.graph import Model, check_head, head_graph
from labelwarp.model_file.runtime import open_session
from labelwarp.rows import unit
from labelwarp.taxonomy.classes import Classes
from labelwarp.taxonomy.frequencies import Frequencies
from labelwarp.taxonomy.label_relations import LabelRelations
from labelwarp.validation.assessment import assess
from labelwarp.validation.decision import LabelRule
from labelwarp.validation.precision import average_precision, average_precisions
from labelwarp.validation.selection import fit_head
from labelwarp.validation.stored import Recipe, load_fitted, save_fitted

NAMES = tuple("abcdefgh")
DIRECTIONS = np.random.default_rng(0).normal(size=(8, 48))


def drawn(count, seed):
    rng = np.random.default_rng(seed)
    tags = (rng.random((count, 8)) < 0.25).astype(np.int8)
    return unit(3 + tags @ DIRECTIONS + 3 * rng.normal(size=(count, 48))).astype(np.float32), tags


def training_data(labelled, pool=200, seed=0):
    features, tags = drawn(labelled + pool, seed)
    tags[labelled:] = -1
    classes, labels = Classes(NAMES, NAMES, Taxonomy.flat(NAMES)), np.where(tags[:, 0] < 0, UNLABELLED, 0)
    texts = {"name": unit(DIRECTIONS + np.random.default_rng(1).normal(size=(8, 48))).astype(np.float32)}
    return TrainingData(features, labels, classes, np.zeros((0, 8), bool), texts, tags=tags)


def precisions(head):
    features, tags = drawn(1000, 99)
    return 100 * average_precision_score(tags, head.probabilities(features), average=None)


def test_average_precision_and_its_derivative_are_scikit_learns():
    rng = np.random.default_rng(0)
    scores, present = rng.integers(12, size=40).astype(float), rng.random(40) < 0.4
    value, derivative = average_precision(scores, present)
    nudged = [average_precision_score(present, scores, sample_weight=1 + 1e-6 * row) for row in np.eye(40)]
    assert value == pytest.approx(average_precision_score(present, scores))
    np.testing.assert_allclose(derivative, (np.array(nudged) - value) / 1e-6, atol=1e-6)
    values, merits = average_precisions(np.c_[scores, scores], np.c_[present, np.zeros(40, int)])
    assert np.isnan(values[1]) and merits.mean() == pytest.approx(value)


@pytest.mark.parametrize("count", [5, 30])
def test_the_ridge_is_scikit_learns_in_either_space(count):
    rows, targets = np.random.default_rng(0).normal(size=(2, count, 10))
    expected = KernelRidge(alpha=0.4).fit(rows, targets).predict(np.eye(10))
    np.testing.assert_allclose(ridge_weights(rows, rows, targets, 0.4).T, expected, atol=1e-6)


def test_an_empty_cell_is_not_a_no_and_a_name_alone_works():
    data, estimator = training_data(120), MultiLabelEstimator()
    hidden = (np.arange(320) % 3 > 0)[:, None] & (np.arange(8) == 0) | (np.arange(8) == 1)
    unknown, denied = (
        estimator.fit(replace(data, tags=np.where(hidden & (data.tags >= 0), cell, data.tags)))
        for cell in (-1, 0)
    )
    rates = [each.probabilities(drawn(1000, 99)[0])[:, 0].mean() for each in (unknown, denied)]
    assert rates[0] == pytest.approx(0.25, abs=0.08) and rates[1] < 0.15
    assert (
        precisions(unknown)[1]
        > 45
        > precisions(estimator.fit(replace(data, texts={}, tags=np.where(hidden, -1, data.tags))))[1]
    )


def test_names_that_are_codes_are_not_trusted():
    data = training_data(60)
    heads = [
        MultiLabelEstimator().fit(each)
        for each in (data, replace(data, texts={"name": np.roll(data.texts["name"], 3, 0)}))
    ]
    assert heads[0].trust["names"] == 1 and heads[1].trust["names"] < 0.3


def test_a_frequency_is_met_on_the_pool():
    rates = np.r_[0.6, 0.05, np.full(6, np.nan)]
    data = replace(training_data(30), frequencies=Frequencies(np.arange(8), rates))
    found = fit_head(data).head.probabilities(data.features[30:]).mean(axis=0)
    np.testing.assert_allclose(found[:2], rates[:2], atol=1e-3)
    np.testing.assert_allclose(
        expit(rate_shift(np.zeros((3, 2)), np.array([0.3, np.nan]))), [0.3, 0.5], atol=1e-4
    )


@pytest.mark.parametrize("warp", ["auto", "none", "hinged"])
def test_a_fit_is_calibrated_stored_and_exported(warp, tmp_path):
    fitted, (features, tags) = fit_head(data := training_data(150), warp), drawn(1000, 99)
    found, probabilities = assess(fitted, catch={"a": 90}), fitted.head.probabilities(features)
    assert found.estimate.low < precisions(fitted.head).mean() < found.estimate.high
    for low, high in ((0.05, 0.3), (0.3, 0.7), (0.7, 1)):
        within = (low < probabilities) & (probabilities <= high)
        assert tags[within].mean() == pytest.approx(probabilities[within].mean(), abs=0.08)
    assert found.rule.decide(probabilities)[tags[:, 0] == 1, 0].mean() == pytest.approx(0.9, abs=0.09)
    check_head(Model(fitted.head, found.rule, None, NAMES), features[:50])
    save_fitted(tmp_path / "fit", fitted, data, recipe := Recipe([], np.ones(48)))
    assert assess(load_fitted(tmp_path / "fit", data, recipe)).estimate == found.estimate


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(3, 12), st.integers(0, 10**6), st.sampled_from([0.01, 3, 60]))
def test_no_answer_of_the_file_breaks_a_relation(count, seed, scale):
    rng, names = np.random.default_rng(seed), tuple(map(str, range(count)))
    implied = [
        (names[child], names[parent])
        for child in range(count)
        for parent in range(child)
        if rng.random() < 0.25
    ]
    apart = [
        pair
        for pair in rng.choice(names, (count, 2)).tolist()
        if not Taxonomy(implied, nodes=names, exclusions=[pair]).problems()
    ]
    classes = Classes(names, names, Taxonomy(implied, nodes=names, exclusions=apart))
    relations, eye = LabelRelations.of(classes), np.eye(count, dtype=np.float32)
    flat = {"centre": 0 * eye[0], "log_prior": 0 * eye[0], "rates": 0.5 + 0 * eye[0], "weights": 0 * eye}
    head = MultiLabelHead(
        **flat, metric=NoWarp(), linear=eye, slopes=np.ones(3, np.float32), relations=relations
    )
    rule = LabelRule(
        names, {}, thresholds=rng.choice([0.05, 0.5, 0.9], count).astype(np.float32), relations=relations
    )
    logits = (scale * rng.normal(size=(200, count)).round(1)).astype(np.float32)
    session = open_session(head_graph(Model(head, rule, None, names), count), "cpu")
    probabilities, labels = session.run(["probabilities", "labels"], {"features": logits})
    np.testing.assert_allclose(probabilities, head.probabilities(logits), atol=1e-5)
    np.testing.assert_array_equal(labels, rule.decide(probabilities))
    for found in (probabilities.astype(float), labels.astype(int)):
        assert all((found[:, int(child)] <= found[:, int(parent)]).all() for child, parent in implied)
        assert all((found[:, int(first)] + found[:, int(second)] <= 1).all() for first, second in apart)
    assert not relations.violations(probabilities, labels).any()
    free = expit(logits)
    assert relations.violations(free, free > 0.5).any() or relations.is_empty


def test_labels_that_the_photos_do_not_show_stay_at_chance_when_held_out():
    """Without a pool, a centre or a rate that knew the held-out photo would give its labels away."""
    data = replace(training_data(24, pool=0), texts={}, features=drawn(24, 5)[0])
    assert fit_head(data).out_of_fold.right.mean() < 0.45
