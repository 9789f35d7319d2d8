import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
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


@pytest.mark.parametrize("gap", [None, np.nan])
def test_numbers_stay_numbers_beside_gaps(gap):
    features = np.array([[0, 0], [0, 1], [9, 9], [9, 8], [1, 0], [8, 9]])
    model = WarpClassifier().fit(features, [10, 10, 2, 2, gap, gap])
    assert model.classes_.tolist() == [2, 10] and model.predict(features[4:]).tolist() == [10, 2]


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
