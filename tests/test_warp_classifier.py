import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from labelwarp import LabelwarpError, WarpClassifier
from labelwarp.readers import limits


@parametrize_with_checks([WarpClassifier()])
def test_the_conventions_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("load", [load_iris, load_digits])
def test_it_keeps_up_with_logistic_regression_on_features_of_any_kind(load):
    features, labels = load(return_X_y=True)
    ours, theirs = (
        cross_val_score(model, features / features.max(), labels, cv=3).mean()
        for model in (WarpClassifier(warp="symmetric"), LogisticRegression(C=10, max_iter=1000))
    )
    assert ours > theirs - 0.02


@pytest.mark.parametrize("container", [list, pd.Series, lambda labels: np.array(labels, object)])
def test_none_is_unlabelled_and_an_inner_node_is_coarse(world, container):
    truth = np.tile(np.arange(24), 20)
    features, names = world.draw(truth, seed=0), [world.names[label] for label in truth]
    labels = names[:48] + [f"family{label // 4}" for label in truth[48:300]] + [None] * 180
    model = WarpClassifier(world.taxonomy, warp="symmetric")
    test = world.test, np.array(world.names)[world.test_truth]
    alone = model.fit(features[:48], names[:48]).score(*test)
    assert model.fit(features, container(labels)).score(*test) > alone + 0.03
    assert model.classes_.tolist() == world.names


@pytest.mark.parametrize("gap", [None, np.nan, -1, -1.0])
def test_numbers_stay_numbers_beside_gaps(gap):
    features = np.array([[0, 0], [0, 1], [9, 9], [9, 8], [1, 0], [8, 9]])
    model = WarpClassifier().fit(features, [10, 10, 2, 2, gap, gap])
    assert model.classes_.tolist() == [2, 10] and model.predict(features[4:]).tolist() == [10, 2]


def test_minus_one_is_a_class_only_beside_a_single_other():
    features = np.array([[0, 0], [0, 1], [9, 9], [9, 8]])
    model = WarpClassifier().fit(features, [-1, -1, 1, 1])
    assert model.classes_.tolist() == [-1, 1] and model.score(features, [-1, 1, 1, 1]) == 0.75
    for labels in (["a", -1, "b", -1], np.array(["a", -1, "b", -1], object)):
        assert model.fit(features, labels).classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("gap", "kind", "folds"),
    [(-1, int, 3), (-1, str, 3), (None, object, KFold(3)), (np.nan, float, KFold(3))],
)
def test_unlabelled_rows_are_not_scored(gap, kind, folds):
    features, truth = (each[np.arange(150) * 7 % 150] for each in load_iris(return_X_y=True))
    labelled = np.arange(150) % 5 == 0
    labels = np.where(labelled, truth, gap).astype(kind)
    model = WarpClassifier().fit(features, labels)
    assert len(model.classes_) == 3
    assert model.score(features, labels) == np.mean((model.predict(features) == labels)[labelled])
    assert cross_val_score(model, features, labels, cv=folds, error_score="raise").mean() > 0.85
    with pytest.raises(LabelwarpError, match="No row to score"):
        model.score(features[~labelled], labels[~labelled])


def test_coarse_labels_are_not_scored(world):
    truth = np.arange(24).repeat(3)
    features, labels = world.draw(truth, seed=0), [world.names[label] for label in truth]
    model = WarpClassifier(world.taxonomy).fit(features, labels)
    assert model.score(features, ["family5"] * 36 + labels[36:]) == model.score(features[36:], labels[36:])


def test_a_share_is_raised_only_if_the_rows_contradict_it(caplog):
    def prior(pool):
        features = np.r_[[-1.0, -2, 1, 2], np.full(pool, -1.5)][:, None]
        model = WarpClassifier(frequencies={0: 0.99, 1: 0.01}).fit(features, [0, 0, 1, 1] + [-1] * pool)
        return model, "1 (2 labels) to 5%" in caplog.text

    assert not prior(pool=100)[1]
    model, noted = prior(pool=0)
    assert noted
    np.testing.assert_allclose(model.predict_proba([[0.0]]), [[0.95, 0.05]], atol=1e-3)


def test_groups_are_held_out_together(world):
    truth = np.arange(24).repeat(3)
    features, labels = world.draw(truth, seed=0).repeat(3, axis=0), truth.repeat(3)
    model = WarpClassifier(warp="symmetric")
    assert (
        model.fit(features, labels, groups=np.arange(72).repeat(3)).estimate_.high
        < model.fit(features, labels).estimate_.low
    )


def test_frequencies_are_the_prior():
    features, labels = np.array([[-1.0], [-2], [1], [2]]), ["a", "a", "b", "b"]
    model = WarpClassifier(frequencies={"a": 0.9, "b": 0.1}).fit(features, labels)
    np.testing.assert_allclose(model.predict_proba([[0.0]]), [[0.9, 0.1]], atol=1e-3)


@pytest.mark.parametrize(
    ("labels", "warp", "message"),
    [([None] * 3, "auto", "No row has a label"), ("abc", "white", "Unknown warp")],
)
def test_bad_input_is_named(labels, warp, message):
    with pytest.raises(LabelwarpError, match=message):
        WarpClassifier(warp=warp).fit(np.eye(3), list(labels))


@pytest.mark.parametrize(
    ("limit", "message"), [("IMAGES", "rows"), ("FEATURE_WIDTH", "features a row"), ("CLASSES", "classes")]
)
def test_input_past_a_limit_is_refused(monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(LabelwarpError, match=message):
        WarpClassifier().fit(*load_iris(return_X_y=True))
